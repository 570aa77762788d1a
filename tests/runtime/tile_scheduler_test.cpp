// The order of blocks, their distribution over threads, and the floating-point mode in which they run.
#include <cfenv>
#include <set>
#include <thread>
#include <vector>

#include <gmock/gmock.h>

#include "tests/runtime/fake_layer.h"

namespace convc {
namespace {

using testing::ElementsAre;

/// A parallel_for that runs each task on a new thread, whose floating-point mode must be preserved.
void run_on_new_threads(void *, int count, void (*task)(void *, int), void *argument) {
    std::vector<std::jthread> threads(count);
    for (int index = 0; index < count; ++index)
        threads[index] = std::jthread([=] {
            std::fesetround(FE_UPWARD);
            task(argument, index);
            EXPECT_EQ(detect_fp_mode(), std::pair(false, FE_UPWARD));
        });
}

void run_in_reverse_order(void *, int count, void (*task)(void *, int), void *argument) {
    while (count > 0) task(argument, --count);
}

TEST(TileScheduler, AppliesOriginOffsetsAndIteratesChannelBlocksInnermost) {
    FakeLayer fake("input=1x5x4x1 filters=2 kernel=1", {1, 3, 8, 2, 1, 2});
    ASSERT_EQ(fake.run(), CONVC_OK);
    EXPECT_THAT(call_log.blocks,
                ElementsAre(Block{0, -1, -2, 0}, Block{0, -1, -2, 1}, Block{0, 2, -2, 0}, Block{0, 2, -2, 1}));
}

TEST(TileScheduler, IteratesChannelBlocksOutermostOnRequest) {
    FakeLayer fake("input=3x2x2x1 filters=2 kernel=1", {2, 2, 2, 2, 0, 0, false, true});
    ASSERT_EQ(fake.run(), CONVC_OK);
    EXPECT_THAT(call_log.blocks,
                ElementsAre(Block{0, 0, 0, 0}, Block{2, 0, 0, 0}, Block{0, 0, 0, 1}, Block{2, 0, 0, 1}));
}

TEST(TileScheduler, FlattensSpatialDimensionsOnRequest) {
    FakeLayer fake("input=?x?x5x1 filters=1 kernel=1", {1, 1, 12, 1, 0, 0, true});
    ASSERT_EQ(fake.run({2, 3}), CONVC_OK);
    EXPECT_THAT(call_log.blocks, ElementsAre(Block{0, 0, 0, 0}, Block{0, 0, 12, 0}, Block{0, 0, 24, 0}));
}

TEST(TileScheduler, ComputesEveryBlockOnceWithAnyPool) {
    FakeLayer fake("input=3x29x31x1 filters=3 kernel=1", {1, 4, 5, 3, 1, 0}, 5);
    ASSERT_EQ(fake.run(), CONVC_OK);
    const std::multiset<Block> expected(call_log.blocks.begin(), call_log.blocks.end());
    ASSERT_EQ(std::set(expected.begin(), expected.end()).size(), 3 * 8 * 7 * 3);
    for (const int thread_count : {0, 1, 2, 3, 5, 64}) {
        convc_pool *builtin_pool = convc_pool_create(thread_count);
        for (const convc_pool &pool : {*builtin_pool, convc_pool{run_on_new_threads, nullptr, thread_count},
                                       convc_pool{run_in_reverse_order, nullptr, thread_count}}) {
            call_log = {};
            ASSERT_EQ(fake.run({}, &pool), CONVC_OK);
            EXPECT_EQ(std::multiset(call_log.blocks.begin(), call_log.blocks.end()), expected) << thread_count;
        }
        convc_pool_destroy(builtin_pool);
    }
}

TEST(TileScheduler, AssignsEachWorkerADistinctRangeAndDistinctPages) {
    FakeLayer fake("input=1x12x1x1 filters=1 kernel=1", {1, 1, 1, 1}, 3);
    std::vector<uintptr_t> workspace_addresses;
    for (int worker = 0; worker < 3; ++worker) {
        // Only one worker runs, so it must steal the other workers' blocks.
        const auto run_single_task = [](void *task_index, int count, void (*task)(void *, int), void *argument) {
            EXPECT_EQ(count, 3);
            task(argument, *static_cast<int *>(task_index));
        };
        const convc_pool pool{run_single_task, &worker, 8};
        call_log = {};
        ASSERT_EQ(fake.run({}, &pool), CONVC_OK);
        EXPECT_EQ(call_log.blocks.size(), 12);
        EXPECT_EQ(call_log.blocks.front(), (Block{0, 4 * worker, 0, 0}));
        ASSERT_EQ(call_log.workspaces.size(), 1);
        workspace_addresses.push_back(*call_log.workspaces.begin());
        EXPECT_EQ(workspace_addresses.back() % 64, 0);
    }
    EXPECT_GE(workspace_addresses[1] - workspace_addresses[0], fake_workspace_bytes + 4096);
    EXPECT_GE(workspace_addresses[2] - workspace_addresses[1], fake_workspace_bytes + 4096);
    EXPECT_LE(workspace_addresses[2] + fake_workspace_bytes,
              reinterpret_cast<uintptr_t>(fake.workspace.data() + fake.workspace.size()));
}

TEST(TileScheduler, SetsAndRestoresTheFpEnvironment) {
    std::fesetround(FE_UPWARD);
    FakeLayer fake("input=1x64x64x1 filters=1 kernel=1", {1, 1, 1, 1}, 2);
    const convc_pool pool{run_on_new_threads, nullptr, 2};
    EXPECT_EQ(fake.run(), CONVC_OK);
    EXPECT_EQ(fake.run({}, &pool), CONVC_OK);
    const auto mode_after_calls = detect_fp_mode();
    std::fesetround(FE_TONEAREST);
    EXPECT_THAT(call_log.fp_modes, ElementsAre(std::pair(true, FE_TONEAREST)));
    EXPECT_EQ(mode_after_calls, std::pair(false, FE_UPWARD));
}

}  // namespace
}  // namespace convc

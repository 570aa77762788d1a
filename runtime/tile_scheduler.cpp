#include "runtime/tile_scheduler.h"

#include "runtime/fp_environment.h"

namespace convc {
namespace {

/// The block indices initially assigned to one worker. Other workers steal from it when their own range is empty.
struct WorkRange {
    int64_t next, end;
};

// Each worker's part of the workspace holds its WorkRange, padded to two cache lines, and then the kernel's workspace.
// Hardware prefetchers read ahead to the end of a page, so no page is shared between two workers.
constexpr int64_t range_header_bytes = int64_t{2} * cache_line_bytes, page_bytes = 4096;

int64_t get_worker_stride(const KernelInfo &info) {
    return (range_header_bytes + info.workspace_bytes + 2 * page_bytes - 1) / page_bytes * page_bytes;
}

struct TileSchedule {
    ComputeBlock compute;
    const BlockLoops &nest;
    const BlockArguments &arguments;
    char *workspace;
    int64_t worker_stride;
    int worker_count;

    WorkRange &get_range(int worker) const {
        return *reinterpret_cast<WorkRange *>(workspace + worker * worker_stride);
    }
    char *get_workspace(int worker) const { return workspace + worker * worker_stride + range_header_bytes; }
};

/// Converts linear block indices to coordinates. It increments a multi-index, and divides only for a non-consecutive
/// index.
class TileIterator {
public:
    TileIterator(const TileSchedule &schedule, int worker)
        : schedule(schedule), workspace(schedule.get_workspace(worker)) {
        for (const BlockLoops::Loop &loop : schedule.nest.loops) coordinates[loop.coordinate] = loop.first;
    }

    void compute_blocks(int64_t begin, int64_t end) {
        if (begin != block_index) seek(begin);
        const BlockArguments &arguments = schedule.arguments;
        for (; block_index < end; ++block_index) {
            schedule.compute(arguments.input, arguments.residual, arguments.packed, arguments.output, workspace,
                             arguments.sizes, coordinates[BlockLoops::image], coordinates[BlockLoops::row],
                             coordinates[BlockLoops::column], coordinates[BlockLoops::channel_block]);
            advance();
        }
    }

private:
    void advance() {
        for (int depth = 0; depth < 4; ++depth) {
            const BlockLoops::Loop &loop = schedule.nest.loops[depth];
            if (++loop_indices[depth] < loop.count) {
                coordinates[loop.coordinate] += loop.step;
                return;
            }
            loop_indices[depth] = 0;
            coordinates[loop.coordinate] = loop.first;
        }
    }

    void seek(int64_t target) {
        block_index = target;
        for (int depth = 0; depth < 4; ++depth) {
            const BlockLoops::Loop &loop = schedule.nest.loops[depth];
            loop_indices[depth] = static_cast<int>(target % loop.count);
            coordinates[loop.coordinate] = loop.first + loop_indices[depth] * loop.step;
            target /= loop.count;
        }
    }

    const TileSchedule &schedule;
    char *workspace;
    int64_t block_index = 0;
    int loop_indices[4] = {}, coordinates[4] = {};
};

/// Guided scheduling: claiming a quarter of the remaining blocks needs few atomic operations and keeps the last chunks
/// small.
void run_work_range(WorkRange &range, TileIterator &iterator) {
    for (int64_t remaining = 0; (remaining = range.end - __atomic_load_n(&range.next, __ATOMIC_RELAXED)) > 0;) {
        const int64_t chunk_size = (remaining + 3) / 4,
                      begin = __atomic_fetch_add(&range.next, chunk_size, __ATOMIC_RELAXED);
        if (begin < range.end)
            iterator.compute_blocks(begin, begin + chunk_size < range.end ? begin + chunk_size : range.end);
    }
}

void run_worker(void *argument, int worker) {
    const TileSchedule &schedule = *static_cast<const TileSchedule *>(argument);
    const ScopedFpEnvironment fp_environment;
    TileIterator iterator(schedule, worker);
    for (int victim = worker; victim < schedule.worker_count; ++victim)
        run_work_range(schedule.get_range(victim), iterator);
    for (int victim = 0; victim < worker; ++victim) run_work_range(schedule.get_range(victim), iterator);
}

}  // namespace

BlockLoops make_block_loops(const Grid &grid, int batch, int height, int width) {
    if (grid.flattens_spatial_dims) {
        width *= batch * height;
        batch = height = 1;
    }
    using Loop = BlockLoops::Loop;
    const auto make_loop = [](BlockLoops::Coordinate coordinate, int64_t extent, int origin_offset, int step) {
        return Loop{coordinate, -origin_offset, step, static_cast<int>((origin_offset + extent + step - 1) / step)};
    };
    const Loop images = make_loop(BlockLoops::image, batch, 0, grid.images);
    const Loop rows = make_loop(BlockLoops::row, height, grid.origin_offset_rows, grid.rows);
    const Loop columns = make_loop(BlockLoops::column, width, grid.origin_offset_columns, grid.columns);
    const Loop channel_blocks{BlockLoops::channel_block, 0, 1, grid.slices};
    const int64_t block_count = int64_t{images.count} * rows.count * columns.count * channel_blocks.count;
    if (grid.slices_outermost) return {{columns, rows, images, channel_blocks}, block_count};
    return {{channel_blocks, columns, rows, images}, block_count};
}

int64_t get_workspace_bytes(const KernelInfo &info, int worker_count) {
    return cache_line_bytes - 1 + (worker_count - 1) * get_worker_stride(info) + range_header_bytes +
           info.workspace_bytes;
}

void run_tiles(const Kernel &kernel, const BlockLoops &loops, const BlockArguments &arguments, void *workspace,
               const convc_pool *pool, int worker_count) {
    if (worker_count > loops.block_count) worker_count = static_cast<int>(loops.block_count);
    TileSchedule schedule{
        kernel.compute, loops, arguments, align_to_cache_line(workspace), get_worker_stride(kernel.shape),
        worker_count};
    if (worker_count <= 1) {
        const ScopedFpEnvironment fp_environment;
        TileIterator(schedule, 0).compute_blocks(0, loops.block_count);
        return;
    }
    // The remainder goes to the first workers, because worker 0 is the caller and starts first.
    const int64_t blocks_per_worker = loops.block_count / worker_count, remainder = loops.block_count % worker_count;
    int64_t begin = 0;
    for (int worker = 0; worker < worker_count; ++worker) {
        const int64_t end = begin + blocks_per_worker + (worker < remainder);
        schedule.get_range(worker) = {begin, end};
        begin = end;
    }
    pool->parallel_for(pool->context, worker_count, run_worker, &schedule);
}

}  // namespace convc

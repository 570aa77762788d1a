/* Runs a kernel on a user-provided thread pool, here OpenMP's. TBB or an application's pool uses the same interface.

   ./convc generate 'input=1x56x56x64 filters=64 kernel=3 padding=same activation=relu' --name block --threads 4 -o out
   cc -fopenmp examples/custom_thread_pool.c -Iout out/libblock.a -lpthread -ldl -lm -o out/custom_thread_pool
   out/custom_thread_pool */
#include <stdio.h>

#include "block.h"

enum {
    INPUT_COUNT = BLOCK_INPUT_HEIGHT * BLOCK_INPUT_WIDTH * BLOCK_INPUT_CHANNELS,
    OUTPUT_COUNT = BLOCK_OUTPUT_HEIGHT * BLOCK_OUTPUT_WIDTH * BLOCK_OUTPUT_CHANNELS
};

/* A static schedule assigns each index to the same thread on every call, which keeps its data in that core's cache. */
static void run_parallel_for([[maybe_unused]] void *context, int count, void (*task)(void *argument, int index),
                             void *argument) {
#pragma omp parallel for schedule(static)
    for (int index = 0; index < count; ++index) task(argument, index);
}

int main() {
    static float weights[BLOCK_WEIGHT_COUNT], input[INPUT_COUNT];
    static float serial_output[OUTPUT_COUNT], parallel_output[OUTPUT_COUNT];
    static char packed[BLOCK_PACKED_BYTES], workspace[BLOCK_WORKSPACE_BYTES];
    for (int i = 0; i < BLOCK_WEIGHT_COUNT; ++i) weights[i] = (float)(i % 7 - 3) / 100;
    for (int i = 0; i < INPUT_COUNT; ++i) input[i] = (float)(i % 11) / 10;

    const convc_pool pool = {run_parallel_for, nullptr, BLOCK_THREADS};
    int status = block_pack(weights, nullptr, packed);
    if (status == CONVC_OK) status = block_run(input, packed, serial_output, workspace, nullptr);
    if (status == CONVC_OK) status = block_run(input, packed, parallel_output, workspace, &pool);
    if (status != CONVC_OK) {
        fprintf(stderr, "block: %s\n", convc_status_text(status));
        return 1;
    }

    int mismatch_count = 0;
    for (int i = 0; i < OUTPUT_COUNT; ++i) mismatch_count += serial_output[i] != parallel_output[i];
    printf("%d of %d outputs differ between the serial and OpenMP runs\n", mismatch_count, OUTPUT_COUNT);
    return mismatch_count == 0 ? 0 : 1;
}

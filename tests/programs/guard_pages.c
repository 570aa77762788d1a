/* Calls one generated layer under the most adverse conditions that its header allows: buffers next to guard pages,
   minimal alignment, concurrent callers and non-default rounding. Prints the selected instruction set.

   It reads the files weights, bias, scale, input, residual and output from the current directory, and overwrites output
   with the result. layer.h includes the header of a layer named conv, and adds its untyped wrappers and element sizes.
 */
#define _DEFAULT_SOURCE
#include <fenv.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "layer.h"

#define REQUIRE(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))

enum { CALLER_COUNT = 4, STACK_BYTES = 1 << 20, STACK_LIMIT = 32 << 10, STACK_CANARY_BYTE = 0xa5, POISON_BYTE = 0xff };

static enum { AFTER_GUARD_PAGE, BEFORE_GUARD_PAGE, MINIMALLY_ALIGNED, PLACEMENT_COUNT } placement;

typedef struct {
    unsigned char *bytes, *pages;
    size_t size, page_bytes;
} buffer;

/* Returns a buffer of poison bytes (NaN) between two inaccessible regions. */
static buffer allocate_guarded(size_t size, size_t element_bytes) {
    const size_t guard_bytes = 1 << 20, page = (size_t)sysconf(_SC_PAGESIZE);
    buffer result = {NULL, NULL, size, (size + element_bytes + page - 1) / page * page};
    unsigned char *mapping =
        mmap(NULL, result.page_bytes + 2 * guard_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mapping != MAP_FAILED);
    result.pages = mapping + guard_bytes;
    REQUIRE(mprotect(result.pages, result.page_bytes, PROT_READ | PROT_WRITE) == 0);
    memset(result.pages, POISON_BYTE, result.page_bytes);
    const size_t offsets[PLACEMENT_COUNT] = {0, result.page_bytes - size, element_bytes};
    if (size > 0) result.bytes = result.pages + offsets[placement];
    return result;
}

static void set_protection(buffer target, int access) {
    REQUIRE(mprotect(target.pages, target.page_bytes, access) == 0);
}

static void check_margins(buffer target) {
    for (const unsigned char *byte = target.pages; byte < target.bytes; ++byte) REQUIRE(*byte == POISON_BYTE);
    for (const unsigned char *byte = target.bytes + target.size; byte < target.pages + target.page_bytes; ++byte)
        REQUIRE(*byte == POISON_BYTE);
}

static buffer load_file(const char *path, size_t element_bytes, int access) {
    FILE *file = fopen(path, "rb");
    REQUIRE(file && fseek(file, 0, SEEK_END) == 0);
    const buffer loaded = allocate_guarded((size_t)ftell(file), element_bytes);
    REQUIRE(fseek(file, 0, SEEK_SET) == 0);
    REQUIRE(loaded.size == 0 || fread(loaded.bytes, loaded.size, 1, file) == 1);
    fclose(file);
    set_protection(loaded, access);
    return loaded;
}

static buffer input, residual, packed;

typedef struct {
    const convc_pool *pool;
    int rounding;
    buffer output, workspace;
    unsigned char *stack;
    pthread_t thread;
} caller;

static void start_thread(caller *self, void *(*body)(void *)) {
    self->stack = memset(allocate_guarded(STACK_BYTES, 0).pages, STACK_CANARY_BYTE, STACK_BYTES);
    pthread_attr_t attributes;
    REQUIRE(pthread_attr_init(&attributes) == 0 && pthread_attr_setstack(&attributes, self->stack, STACK_BYTES) == 0);
    REQUIRE(pthread_create(&self->thread, &attributes, body, self) == 0);
}

/* Must run on the caller's thread, after its calls. */
static void check_stack_usage_and_fp_mode(const caller *self) {
    const unsigned char *lowest_used = self->stack;
    while (*lowest_used == STACK_CANARY_BYTE) ++lowest_used;
    REQUIRE((const unsigned char *)__builtin_frame_address(0) - lowest_used < STACK_LIMIT);
    const volatile float denormal = 1e-40f, one = 1, epsilon = 1e-10f;
    REQUIRE(denormal * one != 0 && (one + epsilon > one) == (self->rounding == FE_UPWARD));
}

static int run_layer(const caller *self, const void *input_bytes, const void *packed_bytes) {
    return conv_run_untyped(input_bytes, residual.bytes, packed_bytes, self->output.bytes, self->workspace.bytes,
                            self->pool);
}

static void *run_caller(void *argument) {
    const caller *self = argument;
    REQUIRE(fesetround(self->rounding) == 0);
    REQUIRE(run_layer(self, NULL, packed.bytes) == CONVC_NULL_POINTER);
    REQUIRE(run_layer(self, input.bytes, allocate_guarded(CONV_PACKED_BYTES, 1).bytes) == CONVC_BAD_PACKED);
    /* The second call runs with the workspace contents of the first. */
    for (int iteration = 0; iteration < 2; ++iteration) REQUIRE(run_layer(self, input.bytes, packed.bytes) == CONVC_OK);
    check_stack_usage_and_fp_mode(self);
    return NULL;
}

static void *run_packer(void *argument) {
    const caller *self = argument;
    REQUIRE(fesetround(self->rounding) == 0);
    const buffer weights = load_file("weights", WEIGHT_ELEMENT, PROT_READ);
    const buffer bias = load_file("bias", 4, PROT_READ), scale = load_file("scale", 4, PROT_READ);
    packed = allocate_guarded(CONV_PACKED_BYTES, 1);
    REQUIRE(conv_pack_untyped(weights.bytes, bias.bytes, scale.bytes, packed.bytes) == CONVC_OK);
    check_stack_usage_and_fp_mode(self);
    check_margins(packed);
    set_protection(packed, PROT_READ);
    set_protection(weights, PROT_NONE);
    set_protection(bias, PROT_NONE);
    set_protection(scale, PROT_NONE);
    return NULL;
}

static void run_in_reverse_order(void *context, int count, void (*task)(void *, int), void *argument) {
    (void)context;
    while (count > 0) task(argument, --count);
}

int main(void) {
    const convc_pool reverse_pool = {run_in_reverse_order, NULL, 64}, *builtin_pool = convc_pool_create(2);
    const convc_pool *pools[CALLER_COUNT] = {NULL, builtin_pool, builtin_pool, &reverse_pool};
    const int rounding_modes[] = {FE_TONEAREST, FE_UPWARD};
    buffer first_output = {0};
    for (placement = AFTER_GUARD_PAGE; placement < PLACEMENT_COUNT; ++placement) {
        caller packer = {.rounding = rounding_modes[placement % 2]};
        start_thread(&packer, run_packer);
        REQUIRE(pthread_join(packer.thread, NULL) == 0);
        input = load_file("input", INPUT_ELEMENT, PROT_READ);
        residual = load_file("residual", OUTPUT_ELEMENT, PROT_READ);
        caller callers[CALLER_COUNT];
        for (int i = 0; i < CALLER_COUNT; ++i) {
            callers[i] = (caller){.pool = pools[i],
                                  .rounding = rounding_modes[i % 2],
                                  .output = load_file("output", OUTPUT_ELEMENT, PROT_READ | PROT_WRITE),
                                  .workspace = allocate_guarded(CONV_WORKSPACE_BYTES, 1)};
            start_thread(&callers[i], run_caller);
        }
        for (int i = 0; i < CALLER_COUNT; ++i) {
            REQUIRE(pthread_join(callers[i].thread, NULL) == 0);
            if (!first_output.bytes) first_output = callers[i].output;
            REQUIRE(memcmp(first_output.bytes, callers[i].output.bytes, first_output.size) == 0);
            check_margins(callers[i].output);
            check_margins(callers[i].workspace);
        }
    }
    FILE *file = fopen("output", "wb");
    REQUIRE(file && fwrite(first_output.bytes, first_output.size, 1, file) == 1 && fclose(file) == 0);
    printf("ran %s\n", conv_level());
    return 0;
}

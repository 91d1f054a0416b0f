// A model of an NPU. It stands for the hardware, so it is never mutated.
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define CORES 10
#define LOCAL_BYTES (184 * 1024)
#define BLOCK_BYTES 32
#define REPEAT_BYTES 256  // what a vector instruction handles in one repeat
#define MAX_RANK 8

enum { UNSIGNED, SIGNED, FLOAT };

typedef struct {
    uint8_t *data;
    int64_t kind, width, fraction_bits;
    int64_t rank, shape[MAX_RANK], strides[MAX_RANK];  // strides count bytes
} Tensor;

static _Alignas(BLOCK_BYTES) uint8_t local[LOCAL_BYTES];

#define INLINE static inline __attribute__((always_inline))

INLINE uint64_t load(const uint8_t *from, int64_t width) {
    return width == 1 ? *from : width == 2 ? *(uint16_t *)from : width == 4 ? *(uint32_t *)from : *(uint64_t *)from;
}

INLINE void store(uint8_t *to, int64_t width, uint64_t bits) {
    if (width == 1) *to = bits;
    else if (width == 2) *(uint16_t *)to = bits;
    else if (width == 4) *(uint32_t *)to = bits;
    else *(uint64_t *)to = bits;
}

INLINE void copy_blocks(uint8_t *to, const uint8_t *from, uint16_t blocks) {
    memmove(to, from, blocks * BLOCK_BYTES);
}

INLINE void copy_part_of_block(uint8_t *to, const uint8_t *from, uint8_t bytes) {
    memmove(to, from, bytes % BLOCK_BYTES);
}

INLINE void copy_elements(uint8_t *to, int64_t to_step, const uint8_t *from, int64_t from_step, int64_t width,
                          uint16_t count) {
    for (int64_t i = 0; i < count; i++) store(to + i * to_step, width, load(from + i * from_step, width));
}

// Real cores race. Odd ones run first here, so that a write into a neighbour's share is not always repaired.
static void launch(void (*kernel)(int64_t, const Tensor *), int64_t cores, const Tensor *tensors) {
    for (int64_t core = 1; core < cores; core += 2) kernel(core, tensors);
    for (int64_t core = 0; core < cores; core += 2) kernel(core, tensors);
}

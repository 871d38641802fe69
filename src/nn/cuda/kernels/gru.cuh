// The whole scan of a bidirectional GRU in one launch. A block does one direction of one sequence.
//
// Shared memory holds the state, the three gates, and eight partial sums for each thread.

constexpr int COLUMNS_AT_ONCE = 8;

// result += vector · matrix, with the vector and the result in shared memory.
__device__ void multiply(float *result, const float *vector, const bf16 *__restrict__ matrix, int rows, int columns, float *parts) {
    int groups = columns / COLUMNS_AT_ONCE, splits = blockDim.x / groups;
    int column = threadIdx.x % groups * COLUMNS_AT_ONCE, split = threadIdx.x / groups;
    __syncthreads();
    if (split < splits) {
        float sums[COLUMNS_AT_ONCE] = {};
#pragma unroll 4
        for (int row = split; row < rows; row += splits) {
            uint4 loaded = *(const uint4 *)(matrix + row * columns + column);
            unsigned pairs[] = {loaded.x, loaded.y, loaded.z, loaded.w};
#pragma unroll
            for (int pair = 0; pair < COLUMNS_AT_ONCE / 2; pair++) {
                sums[2 * pair] += vector[row] * __uint_as_float(pairs[pair] << 16);
                sums[2 * pair + 1] += vector[row] * __uint_as_float(pairs[pair] & 0xffff0000);
            }
        }
#pragma unroll
        for (int index = 0; index < COLUMNS_AT_ONCE; index++) parts[split * columns + column + index] = sums[index];
    }
    __syncthreads();
    for (int index = threadIdx.x; index < columns; index += blockDim.x) {
        for (int part = 0; part < splits; part++) result[index] += parts[part * columns + index];
    }
    __syncthreads();
}

__device__ float sigmoid(float x) { return 1 / (1 + __expf(-x)); }

// Kept for each state: the reset and update gates, the recurrent part of the new gate, the new gate
// and the previous state.
constexpr int SAVED = 5;

// There are at least as many threads as hidden units. `saved` may be null.
WIDE_KERNEL scan(const float *__restrict__ table, const bf16 *weight, const float *__restrict__ bias, const unsigned *symbols,
            const unsigned *starts, float *states, float *saved, int hidden) {
    float *state = dynamic_shared(), *gates = state + hidden, *parts = gates + 3 * hidden;
    int direction = blockIdx.x % 2, start = starts[blockIdx.x / 2], end = starts[blockIdx.x / 2 + 1], unit = threadIdx.x;
    if (unit < hidden) state[unit] = 0;
    for (int step = 0; step < end - start; step++) {
        for (int gate = 0; gate < 3 && unit < hidden; gate++) gates[gate * hidden + unit] = bias[(direction * 3 + gate) * hidden + unit];
        multiply(gates, state, weight + direction * 3 * hidden * hidden, hidden, 3 * hidden, parts);
        if (unit >= hidden) continue;
        index_t position = direction ? end - 1 - step : start + step, row = 2 * position + direction;
        const float *input = table + (2 * symbols[position] + direction) * 3 * hidden + unit;
        float reset = sigmoid(input[0] + gates[unit]), update = sigmoid(input[hidden] + gates[hidden + unit]);
        float recurrent = gates[2 * hidden + unit], fresh = tanhf(input[2 * hidden] + reset * recurrent);
        float kept[SAVED] = {reset, update, recurrent, fresh, state[unit]};
        for (int index = 0; index < SAVED && saved; index++) saved[(row * SAVED + index) * hidden + unit] = kept[index];
        states[row * hidden + unit] = state[unit] = fresh + update * (state[unit] - fresh);
    }
}

// `grad_inputs` has a row for each state. `grad_gates` and `previous` hold one direction after the other.
WIDE_KERNEL scan_back(const float *__restrict__ gradient, const bf16 *transposed, const float *__restrict__ saved, const unsigned *starts,
                 float *grad_inputs, float *grad_gates, bf16 *previous, int symbols, int hidden) {
    float *carried = dynamic_shared(), *gates = carried + hidden, *parts = gates + 3 * hidden;
    int direction = blockIdx.x % 2, start = starts[blockIdx.x / 2], end = starts[blockIdx.x / 2 + 1], unit = threadIdx.x;
    if (unit < hidden) carried[unit] = 0;
    for (int step = end - start - 1; step >= 0; step--) {
        if (unit < hidden) {
            index_t position = direction ? end - 1 - step : start + step, row = 2 * position + direction;
            index_t by_direction = (index_t)direction * symbols + position;
            const float *kept = saved + row * SAVED * hidden + unit;
            float reset = kept[0], update = kept[hidden], recurrent = kept[2 * hidden], fresh = kept[3 * hidden], before = kept[4 * hidden];
            float grad_state = carried[unit] + gradient[row * hidden + unit];
            float grad_fresh = grad_state * (1 - update) * (1 - fresh * fresh);
            float grad_input[] = {grad_fresh * recurrent * reset * (1 - reset), grad_state * (before - fresh) * update * (1 - update), grad_fresh};
            for (int gate = 0; gate < 3; gate++) {
                grad_inputs[(row * 3 + gate) * hidden + unit] = grad_input[gate];
                grad_gates[(by_direction * 3 + gate) * hidden + unit] = gates[gate * hidden + unit] = grad_input[gate] * (gate == 2 ? reset : 1);
            }
            previous[by_direction * hidden + unit] = before;
            carried[unit] = grad_state * update;
        }
        multiply(carried, gates, transposed + direction * 3 * hidden * hidden, 3 * hidden, hidden, parts);
    }
}

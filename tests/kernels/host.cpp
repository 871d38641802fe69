// Runs one launch of one CUDA kernel on the CPU, for src/nn/cuda/emulator.rs.
//
// usage: host KERNEL BLOCKS THREADS SHARED_FLOATS
//
// Standard input has a list of arguments: their count, then for each a letter for its type and a word. A
// pointer's word is a length, and that many bytes follow. After a table comes a list of its fields.
// Standard output gets the bytes of each pointer back.

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "all.cu"

struct Argument {
    char type;
    int64_t word;
};

// Each has exactly its size, so that AddressSanitizer sees any access beyond it.
std::deque<std::vector<char>> buffers;
std::deque<std::vector<int64_t>> tables;

void require(bool holds, const char *complaint) {
    if (holds) return;
    fprintf(stderr, "%s\n", complaint);
    exit(1);
}

void receive(void *target, size_t bytes) { require(!bytes || fread(target, bytes, 1, stdin) == 1, "the input is short"); }

std::vector<Argument> receive_arguments() {
    int64_t count;
    receive(&count, sizeof count);
    std::vector<Argument> arguments(count);
    for (auto &[type, word] : arguments) {
        receive(&type, sizeof type);
        receive(&word, sizeof word);
        if (strchr("FBU", type)) {
            auto &buffer = buffers.emplace_back(word);
            receive(buffer.data(), buffer.size());
            word = (int64_t)buffer.data();
        } else if (type == 'T') {
            std::vector<int64_t> fields;
            for (Argument field : receive_arguments()) fields.push_back(field.word);
            word = (int64_t)tables.emplace_back(fields).data();
        }
    }
    return arguments;
}

// The letters of the arguments that a parameter of this type accepts.
template <typename T> constexpr const char *LETTERS = LETTERS<std::remove_const_t<std::remove_pointer_t<T>> *>;
template <> constexpr const char *LETTERS<int> = "i";
template <> constexpr const char *LETTERS<unsigned> = "u";
template <> constexpr const char *LETTERS<index_t> = "l";
template <> constexpr const char *LETTERS<float> = "f";
template <> constexpr const char *LETTERS<float *> = "F0";
template <> constexpr const char *LETTERS<bf16 *> = "B";
template <> constexpr const char *LETTERS<unsigned *> = "U";
template <> constexpr const char *LETTERS<Update *> = "T";

template <typename T> T parameter(Argument argument) {
    require(strchr(LETTERS<T>, argument.type), "an argument does not have its parameter's type");
    T value;
    memcpy(&value, &argument.word, sizeof value);
    return value;
}

using Call = std::function<void()>;
using Binder = std::function<Call(const std::vector<Argument> &)>;

template <typename... Parameters> Binder binder(void (*kernel)(Parameters...)) {
    return [kernel](const std::vector<Argument> &arguments) -> Call {
        require(arguments.size() == sizeof...(Parameters), "the kernel takes another number of arguments");
        auto next = arguments.begin();
        return [kernel, values = std::tuple{parameter<Parameters>(*next++)...}] { std::apply(kernel, values); };
    };
}

// What the product asks of cuBLAS: c = a · b, with matrices stored by columns.
void gemm(int rows, int columns, int depth, const bf16 *a, int a_transposed, int a_stride,
          const bf16 *b, int b_transposed, int b_stride, float *c) {
    for (int column = 0; column < columns; column++) {
        for (int row = 0; row < rows; row++) {
            float sum = 0;
            for (int k = 0; k < depth; k++) {
                sum += a[a_transposed ? row * a_stride + k : k * a_stride + row] * b[b_transposed ? k * b_stride + column : column * b_stride + k];
            }
            c[column * rows + row] = sum;
        }
    }
}

// The threads go from block to block without waiting for each other, so a race between blocks shows too.
void run(const Call &call, size_t shared_floats) {
    pthread_barrier_init(&block_barrier, nullptr, blockDim.x);
    for (Warp &warp : warps) pthread_barrier_init(&warp.barrier, nullptr, WARP);
    std::vector memories(gridDim.x, std::vector<float>(shared_floats, NAN));
    std::vector<std::jthread> threads;
    for (unsigned thread = 0; thread < blockDim.x; thread++) {
        threads.emplace_back([&, thread] {
            threadIdx.x = thread;
            for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++) {
                block_memory = memories[blockIdx.x].data();
                call();
            }
        });
    }
}

int main(int count, char **words) {
#define NAMED(kernel, most_threads) {#kernel, {binder(kernel), most_threads}},
    // scripts/kernel-tests lists every kernel of the source there.
    const std::map<std::string, std::pair<Binder, unsigned>> kernels = {NAMED(gemm, 1)
#include "kernels.inc"
    };
    require(count == 5 && kernels.contains(words[1]), "there is no such kernel");
    auto &[bind, most_threads] = kernels.at(words[1]);
    gridDim.x = atoi(words[2]);
    blockDim.x = atoi(words[3]);
    size_t shared_floats = atoi(words[4]);
    require(blockDim.x <= most_threads, "the block is beyond the kernel's launch bounds");
    require(shared_floats * sizeof(float) <= 48 << 10, "a block has no more than 48 KiB of shared memory");
    run(bind(receive_arguments()), shared_floats);
    for (auto &buffer : buffers) {
        if (!buffer.empty()) fwrite(buffer.data(), buffer.size(), 1, stdout);
    }
}

// A program is a list of cases, and its first argument names the one to run. It prints `ok` if all checks hold.

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#define CHECK(...) \
    do if (!(__VA_ARGS__)) printf("line %d: %s\n", __LINE__, #__VA_ARGS__), exit(2); while (0)
#define GIVES(code, ...) \
    do if (cudaError_t got = (__VA_ARGS__); got != code) printf("line %d: %s\n", __LINE__, cudaGetErrorName(got)), exit(3); while (0)
#define OK(...) GIVES(cudaSuccess, __VA_ARGS__)

inline std::map<std::string, void (*)()> cases;
// The second argument asks for a mistake.
inline bool planted;
#define CASE(name) static void name(); static bool has_##name = (cases[#name] = name); static void name()

int main(int count, char **arguments) {
    planted = count > 2;
    cases.at(arguments[1])();
    puts("ok");
}

template <class T> T *upload(const std::vector<T> &items) {
    T *device;
    OK(cudaMalloc(&device, items.size() * sizeof(T)));
    OK(cudaMemcpy(device, items.data(), items.size() * sizeof(T), cudaMemcpyHostToDevice));
    return device;
}

template <class T> std::vector<T> download(const T *device, size_t count) {
    std::vector<T> items(count);
    OK(cudaMemcpy(items.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost));
    return items;
}

template <class T> T *managed(size_t count) {
    T *items;
    OK(cudaMallocManaged(&items, count * sizeof(T)));
    for (size_t i = 0; i < count; i++) items[i] = T();
    return items;
}

inline cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
    cudaStream_t stream;
    OK(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

// Has what comes next in one stream follow what is in another.
inline void order(cudaStream_t earlier, cudaStream_t later) {
    cudaEvent_t event;
    OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    OK(cudaEventRecord(event, earlier));
    OK(cudaStreamWaitEvent(later, event));
    OK(cudaEventDestroy(event));
}

using Ints = std::vector<int>;

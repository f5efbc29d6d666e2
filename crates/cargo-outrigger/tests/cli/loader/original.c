// A program of LLVM's first kind: one kernel with seven arguments. It prints its first variable, and returns its argc.

#include <gpuintrin.h>

static void request(uint32_t *inbox, uint32_t *outbox) {
    for (int state = 1; state >= 0; state--) {
        __scoped_atomic_store_n(outbox, state, __ATOMIC_RELEASE, __MEMORY_SCOPE_SYSTEM);
        while (__scoped_atomic_load_n(inbox, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_SYSTEM) != state)
            __gpu_thread_suspend();
    }
}

__gpu_kernel void _start(int argc, char **argv, char **envp, int *status, uint32_t *inbox, uint32_t *outbox,
                         uint64_t *slot) {
    slot[0] = 1;
    for (int i = 0; (((char *)&slot[1])[i] = envp[0][i]); i++) {}
    request(inbox, outbox);
    if (argv[1] && argv[1][0] == 'x') {
        slot[0] = 2;
        slot[1] = 42;
        request(inbox, outbox);
    }
    *status |= argc;
}

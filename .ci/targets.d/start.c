// What a Rust program needs of the part of Microsoft's C runtime that is linked into it. The rest is in ucrtbase.dll.

typedef void (*Step)(void);

int main(int count, char **arguments);
void exit(int status);

// The linker sorts sections by what follows the `$`, so each pair brackets what the program adds.
__attribute__((section(".CRT$XCA"))) static const Step first_constructor = 0;
__attribute__((section(".CRT$XCZ"))) static const Step last_constructor = 0;
__attribute__((section(".CRT$XLA"))) static const Step before_thread_hooks = 0;
__attribute__((section(".CRT$XLZ"), used)) static const Step after_thread_hooks = 0;
__attribute__((section(".tls"))) char _tls_start;
__attribute__((section(".tls$ZZZ"))) char _tls_end;

unsigned _tls_index;
int _fltused;

// IMAGE_TLS_DIRECTORY64, which the linker finds by this name.
const struct {
    const void *start, *end, *index, *hooks;
    unsigned zeros, flags;
} _tls_used = {&_tls_start, &_tls_end, &_tls_index, &before_thread_hooks + 1, 0, 0};

// A panic's type descriptor points at this table, and never calls through it.
const void *type_info_methods __asm__("??_7type_info@@6B@");

// `std` asks Windows for the arguments.
void mainCRTStartup(void) {
    for (const Step *volatile step = &first_constructor; step != &last_constructor; step++) {
        if (*step) (*step)();
    }
    exit(main(0, 0));
}

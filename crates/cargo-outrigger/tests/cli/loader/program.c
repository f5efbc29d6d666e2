// A program with the start-up code of LLVM's C library. Its first argument says what it does.

#include "rpc.h"

#define CHECK(condition) \
    if (!(condition)) return print(PRINTF_TO_STDERR, "line %d fails\n", __LINE__), 1
#define SAY(text) write_bytes(WRITE_LINE, 0, text, length(text))

// LLVM's stand-ins for the standard streams, with their tags.
static volatile char input, output, errors;
#define STDIN ((uint64_t)&input | 1)
#define STDOUT ((uint64_t)&output | 2)
#define STDERR ((uint64_t)&errors | 3)

static int print(uint32_t opcode, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    return print_block(opcode, 0, format, *(void **)&arguments);
}

static bool starts(const char *text, const char *prefix, uint64_t size) {
    bool same = true;
    for (uint64_t i = 0; i < size && same; i++)
        same = text[i] == prefix[i];
    return same;
}

static uint32_t thread(void) { return __gpu_block_id(0) * __gpu_num_threads(0) + __gpu_thread_id(0); }

static void release(uint64_t address) {
    struct port port = open_port(FREE);
    SEND(&port, address);
    close_port(&port);
}

// Each thread has its own file, and its own lengths.
static int files(uint32_t id, const char *text, uint64_t size) {
    char name[] = {'a' + id / 16, 'a' + id % 16, 0}, other[] = {name[0], name[1], '2', 0}, got[256];
    CHECK(open_file(name, "r") == 0);
    uint64_t file = open_file(name, "w");
    CHECK(file != 0 && file % 4 == 0);
    CHECK(write_bytes(WRITE_TO_STREAM, file, text, size) == size);
    struct { int number; const char *word; } aligned = {id % 10, "two"};
    struct __attribute__((packed)) { int number; const char *word; } packed = {7, "three"};
    CHECK(print_block(PRINTF_TO_STREAM, file, "\n%d %s\n", &aligned) == 7);
    CHECK(print_block(PACKED_TO_STREAM, file, "%d %s", &packed) == 7);
    CHECK(CALL(FFLUSH, file) == 0 && CALL(FTELL, file) == size + 14);
    CHECK(read_bytes(READ, file, got, 1) == 0 && CALL(FERROR, file) != 0);
    CALL(CLEARERR, file);
    CHECK(CALL(FERROR, file) == 0 && CALL(CLOSE, file) == 0);

    CHECK(call_with_strings(RENAME, name, other) == 0 && call_with_strings(REMOVE, name, 0) == -1);
    file = open_file(other, "r");
    CHECK(read_bytes(READ, file, got, size) == size && starts(got, text, size));
    CHECK(CALL(UNGETC, '!', file) == '!');
    CHECK(read_bytes(READ_LINE, file, got, 99) == 3 && starts(got, "!\n", 3));
    CHECK(read_bytes(READ_LINE, file, got, 4) == 4 && got[0] == '0' + id % 10 && starts(got + 1, " t", 3));
    CHECK(CALL(FSEEK, file, -7, 2) == 0 && CALL(FEOF, file) == 0);
    CHECK(read_bytes(READ, file, got, 99) == 7 && starts(got, "7 three", 7) && CALL(FEOF, file) != 0);
    CHECK(read_bytes(READ_LINE, file, got, 99) == 0);
    CHECK(CALL(CLOSE, file) == 0 && call_with_strings(REMOVE, other, 0) == 0);
    return 0;
}

static int opcodes(void) {
    uint32_t id = thread();
    uint64_t size = (id * 7 + 130) % 200;
    char text[200], got[200];
    for (int i = 0; i < 200; i++)
        text[i] = 'a' + (id + i) % 26;
    struct port port = open_port(NOOP);
    flip(&port);
    close_port(&port);

    CHECK(CALL(TEST_INCREMENT, id) == id + 1);
    for (int ends_with_send = 0; ends_with_send < 2; ends_with_send++) {
        port = open_port(TEST_INTERFACE);
        uint64_t count = id;
        SEND(&port, ends_with_send);
        for (const char *step = ends_with_send ? "><><>><<>" : "><><>><<<"; *step; step++)
            if (*step == '>')
                SEND(&port, count);
            else
                count = receive(&port)[0];
        close_port(&port);
        CHECK(count == id + 5 - ends_with_send);
    }
    port = open_port(TEST_STREAM);
    send_bytes(&port, text, size);
    uint64_t echoed = receive_bytes(&port, got);
    close_port(&port);
    CHECK(echoed == size && starts(got, text, size));

    volatile uint32_t *block = (uint32_t *)CALL(MALLOC, 4 + id);
    CHECK(block && (*block = id, CALL(MALLOC, 1ull << 50) == 0) && *block == id);
    CHECK(files(id, text, size) == 0);

    char line[] = {'w', ' ', 'a' + id / 16, 'a' + id % 16, '\n'};
    CHECK(write_bytes(WRITE_TO_STDOUT, 0, line, 5) == 5 && write_bytes(WRITE_TO_STDERR, 0, line, 5) == 5);
    CHECK(write_bytes(WRITE_LINE, 0, text, size) == size + 1);
    CHECK(print(PRINTF_TO_STDOUT, "p %3u %.2f %lld %c %*s|\n", id, id / 4.0, -(1ll << 40), 'x', -4, "ab") > 30);
    CHECK(print(PRINTF_TO_STDERR, "p %03x\n", id) == 6);
    struct __attribute__((packed)) { int number; double real; } packed = {id, 0.5};
    CHECK(print_block(PACKED_TO_STDOUT, 0, "k %03d %g\n", &packed) == 10);
    CHECK(print_block(PACKED_TO_STDERR, 0, "k %03d %e\n", &packed) == 19);
    CHECK(CALL(FFLUSH, 0) == 0);
    release((uint64_t)block);
    if (id == 0) {
        CHECK(read_bytes(READ_LINE, STDIN, got, 99) == 7 && starts(got, "first\n", 7));
        CHECK(read_bytes(READ, STDIN, got, 99) == 4 && CALL(FEOF, STDIN) != 0);
        CHECK(call_with_strings(SYSTEM, "exit 3", 0) == 3 << 8);
    }
    return 0;
}

// Prints each string, and checks that they follow the pointers and their null in one block.
static int strings(char **list) {
    int count = 0;
    while (list[count])
        count++;
    char *next = (char *)(list + count + 1);
    for (int i = 0; i < count; next += length(list[i++]) + 1)
        CHECK(list[i] == next && SAY(list[i]) > 0);
    return 0;
}

// LLVM 22 sends `ftell` as FSEEK with one word, after whatever came before.
static int tell(void) {
    char got[99];
    uint64_t file = open_file("told", "w");
    write_bytes(WRITE_TO_STREAM, file, "hello, this is a line of 32 bytes\n", 34);
    CHECK(CALL(FSEEK, file) == 34 && CALL(CLOSE, file) == 0);
    file = open_file("told", "r");
    for (int room = 1; room < 30; room++) {
        CHECK(CALL(FSEEK, file, 0, 0) == 0 && CALL(FSEEK, file) == 0);
        CHECK(read_bytes(READ_LINE, file, got, room) == room && CALL(FSEEK, file) == room - 1);
    }
    CHECK(CALL(FSEEK, file, 0, 77) == -1);
    return 0;
}

static int handles(void) {
    char got[4];
    uint64_t stale = open_file("stale", "w"), bad[] = {stale, (uint64_t)&output, -4};
    CHECK(CALL(CLOSE, stale) == 0 && open_file("fresh", "w") != stale);
    for (int i = 0; i < 3; i++) {
        CHECK(CALL(CLOSE, bad[i]) == -1 && CALL(FSEEK, bad[i], 0, 0) == -1 && CALL(FFLUSH, bad[i]) == -1);
        CHECK(write_bytes(WRITE_TO_STREAM, bad[i], "x", 1) == 0 && read_bytes(READ, bad[i], got, 4) == 0);
        CHECK(print_block(PRINTF_TO_STREAM, bad[i], "x", 0) == -1);
    }
    CHECK((STDIN & 3) == 1 && (STDOUT & 3) == 2);
    CHECK(SAY("buffered") && CALL(FFLUSH, STDOUT) == 0 && CALL(FERROR, STDERR) == 0);
    return 0;
}

static __attribute__((noinline)) int recurse(int depth) {
    volatile int frame[25];
    frame[depth % 25] = depth;
    return depth ? recurse(depth - 1) + frame[depth % 25] : 0;
}

static volatile int *volatile nowhere;
static uint32_t flag;

static void spin(void) {
    while (peek(&flag) < 2)
        __gpu_thread_suspend();
}

static int run(int argc, char **argv, char **envp) {
#define IS(name) (argc > 1 && starts(argv[1], name, sizeof name))
    char bytes[256];
    struct port port;
    if (IS("opcodes")) return opcodes();
    if (IS("strings")) return strings(argv) || SAY("environment") < 0 || strings(envp);
    if (IS("tell")) return tell();
    if (IS("handles")) return handles();
    if (IS("status")) return 1 << (__gpu_thread_id(1) + 2 * __gpu_block_id(2));
    if (IS("recurse")) return recurse(argc * 50) != 5050;
    if (IS("spin")) SAY("spinning"), CALL(FFLUSH, 0), spin();
    if (IS("nulls"))
        print(PRINTF_TO_STDOUT, thread() % 2 ? "[%s][%s]\n" : "[%s][%s][%.2s]\n", thread() % 2 ? 0 : "a", "second", "xyz");
    if (IS("exit")) {
        if (thread() != 0) spin();
        write_bytes(WRITE_TO_STREAM, open_file("unclosed", "w"), "kept", 4);
        SAY("buffered");
        end(EXIT, 7);
    }
    if (IS("abort")) SAY("buffered"), end(ABORT, 0);
    if (IS("copy"))
        for (int64_t count; (count = read_bytes(READ, STDIN, bytes, sizeof bytes)) > 0;)
            write_bytes(WRITE_TO_STDOUT, 0, bytes, count);
    if (IS("flood"))
        for (;;) SAY("a line that nobody reads, and long enough to fill a buffer soon");
    if (IS("fault") || IS("leave")) {
        SAY("buffered");
        port = open_port(WRITE_TO_STDOUT);
        SEND(&port, 1000);
        own(&port);
        if (IS("fault")) *nowhere = 1;
        __gpu_exit();
    }
    if (IS("fault-while-reading")) {
        if (thread() == 0) {
            SAY("buffered");
            port = open_port(READ);
            SEND(&port, 1, STDIN);
            __scoped_atomic_store_n(&flag, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
            receive(&port);
        }
        while (!peek(&flag)) __gpu_thread_suspend();
        *nowhere = 1;
    }
    if (IS("system")) call_with_strings(SYSTEM, "echo > ran", 0);
    if (IS("host-call")) CALL(HOST_CALL, 0);
    if (IS("unknown")) CALL(99, 0);
    if (IS("free")) release(CALL(MALLOC, 64) + 16);
    if (IS("write")) CALL(WRITE_TO_STDOUT, 1ull << 60);
    if (IS("read")) CALL(READ, -1, STDIN);
    if (IS("path")) write_bytes(REMOVE, 0, "no end", 6);
    if (IS("arguments")) port = open_port(PRINTF_TO_STDOUT), send_string(&port, "%f"), receive(&port), SEND(&port, 7), receive(&port);
    if (IS("mask")) port = open_port(NOOP), client.headers[port.index].mask = 1ull << 40, flip(&port), own(&port);
    return 0;
}

// Constructors may run before the arguments are known, so the names are kept until then.
static volatile bool traces;
static const char *volatile names[8];
static volatile int named, said;
static void trace(const char *name) {
    if (name) names[named++] = name;
    for (; traces && said < named; said++) SAY(names[said]);
}
#define TRACED(name, ...) __attribute__((__VA_ARGS__)) static void name(void) { trace(#name); }
TRACED(plain, constructor)
TRACED(late, constructor(1000))
TRACED(early, constructor(101))
TRACED(also_plain, constructor)
TRACED(last, destructor(101))
TRACED(first, destructor)

#if LLVM == 22
typedef void (*function)(void);
__attribute__((visibility("protected"))) function *__init_array_start, *__init_array_end, *__fini_array_start, *__fini_array_end;
#endif

__gpu_kernel void _begin(int argc, char **argv, char **envp) {
    traces = IS("order");
#if LLVM == 22
    for (function *entry = __init_array_start; entry != __init_array_end; entry++)
        (*entry)();
#endif
    trace(0);
}

__gpu_kernel void _start(int argc, char **argv, char **envp, int *status) {
    if (traces) SAY("main");
    __scoped_atomic_fetch_or(status, run(argc, argv, envp), __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}

__gpu_kernel void _end(void) {
#if LLVM == 22
    for (function *entry = __fini_array_end; entry != __fini_array_start;)
        (*--entry)();
#endif
}

// A client of the RPC protocol of LLVM 22, or with -DLLVM=23 of the next. As in LLVM's, a warp's active lanes share a
// port. In 22 each stores the mailbox, and counts on the lanes having come together again after their copies.

#include <gpuintrin.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

#ifndef LLVM
#define LLVM 22
#endif

enum {
    NOOP, EXIT, WRITE_TO_STDOUT, WRITE_TO_STDERR, WRITE_TO_STREAM, WRITE_LINE, READ, READ_LINE, OPEN, CLOSE, MALLOC,
    FREE, HOST_CALL, ABORT, FEOF, FERROR, CLEARERR, FSEEK, FTELL, FFLUSH, UNGETC, PRINTF_TO_STDOUT, PRINTF_TO_STDERR,
    PRINTF_TO_STREAM, PACKED_TO_STDOUT, PACKED_TO_STDERR, PACKED_TO_STREAM, REMOVE, RENAME, SYSTEM,
    TEST_INCREMENT = 0x8000, TEST_INTERFACE, TEST_STREAM,
};

struct header {
    uint64_t mask;
    uint32_t opcode;
};

__attribute__((visibility("protected"))) struct {
    uint32_t ports;
#if LLVM == 23
    struct { uint64_t *value, *mailbox; uint32_t event; } *doorbell;
#endif
    uint32_t *inbox, *outbox;
    struct header *headers;
    uint64_t (*slots)[8];
    uint32_t locks[LLVM == 23 ? 512 : 128];
} __llvm_rpc_client;
#define client __llvm_rpc_client

struct port {
    uint64_t mask, *slot;
    uint32_t index, state;
    bool owns, just_received;
};

static uint32_t peek(uint32_t *mailbox) {
    return __scoped_atomic_load_n(mailbox, __ATOMIC_RELAXED, __MEMORY_SCOPE_SYSTEM);
}

static void close_port(struct port *port) {
    __gpu_sync_lane(port->mask);
    __scoped_atomic_thread_fence(__ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE);
    uint32_t bit = (uint32_t)__gpu_is_first_in_lane(port->mask) << port->index % 32;
    __scoped_atomic_fetch_and(&client.locks[port->index / 32], ~bit, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
    __gpu_sync_lane(port->mask);
}

static struct port open_port(uint32_t opcode) {
    for (uint32_t index = 0;; index = (index + 1) % client.ports) {
        uint64_t mask = __gpu_lane_mask();
        uint32_t bit = 1u << index % 32, *lock = &client.locks[index / 32];
        if (!__gpu_ballot(mask, !(__scoped_atomic_fetch_or(lock, bit, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE) & bit)))
            continue;
        __scoped_atomic_thread_fence(__ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE);
        uint64_t *slot = client.slots[index * __gpu_num_lanes() + __gpu_lane_id()];
        struct port port = {mask, slot, index, peek(&client.outbox[index]), true, false};
        if (__gpu_ballot(mask, peek(&client.inbox[index]) != port.state)) {
            close_port(&port);
            continue;
        }
        if (__gpu_is_first_in_lane(mask))
            client.headers[index] = (struct header){mask, 0x63000000 | opcode};
        __gpu_sync_lane(mask);
#if LLVM == 23
        if (client.doorbell->value)
            __scoped_atomic_fetch_add(client.doorbell->value, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_SYSTEM);
#endif
        return port;
    }
}

// Waits until the slots are the client's.
static uint64_t *own(struct port *port) {
    if (!port->owns) {
        // The last sleep is followed by no jump back, so the next loop is the caller's copy.
        uint32_t *inbox = &client.inbox[port->index];
        if (__gpu_read_first_lane_u32(port->mask, peek(inbox)) != port->state)
            do
                __gpu_thread_suspend();
            while (__gpu_read_first_lane_u32(port->mask, peek(inbox)) != port->state);
        __scoped_atomic_thread_fence(__ATOMIC_ACQUIRE, __MEMORY_SCOPE_SYSTEM);
    }
    port->owns = true;
    return port->slot;
}

static void flip(struct port *port) {
    if (LLVM == 23)
        __gpu_sync_lane(port->mask);
    __scoped_atomic_thread_fence(__ATOMIC_RELEASE, __MEMORY_SCOPE_SYSTEM);
    port->state ^= 1;
    if (LLVM == 22 || __gpu_is_first_in_lane(port->mask))
        __scoped_atomic_store_n(&client.outbox[port->index], port->state, __ATOMIC_RELAXED, __MEMORY_SCOPE_SYSTEM);
    port->owns = port->just_received = false;
}

// Sets only as many words as it is given.
#define SEND(port, ...) send(port, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / 8)
static void send(struct port *port, const uint64_t *words, int count) {
    uint64_t *slot = own(port);
    for (int i = 0; i < count; i++)
        slot[i] = words[i];
    flip(port);
}

static uint64_t *receive(struct port *port) {
    if (port->just_received)
        flip(port);
    port->just_received = true;
    return own(port);
}

static void send_bytes(struct port *port, const void *bytes, uint64_t size) {
    own(port)[0] = size;
    for (uint64_t done = 0, first = 8; first || __gpu_ballot(port->mask, done < size); first = 0) {
        char *slot = (char *)own(port);
        for (uint64_t i = first; i < 64 && done < size; i++)
            slot[i] = ((const char *)bytes)[done++];
        flip(port);
    }
}

static uint64_t receive_bytes(struct port *port, char *bytes) {
    uint64_t size = receive(port)[0];
    for (uint64_t done = 0, first = 8;; first = 0) {
        for (uint64_t i = first; i < 64 && done < size; i++)
            bytes[done++] = ((char *)port->slot)[i];
        if (!__gpu_ballot(port->mask, done < size))
            return size;
        receive(port);
    }
}

static uint64_t length(const char *text) {
    uint64_t count = 0;
    while (text[count])
        count++;
    return count;
}

static void send_string(struct port *port, const char *text) { send_bytes(port, text, text ? length(text) + 1 : 0); }

// Ends an exchange with the server's one word.
static int64_t result(struct port *port) {
    int64_t word = receive(port)[0];
    close_port(port);
    return word;
}

// An exchange of one packet each way.
#define CALL(opcode, ...) ({ struct port port = open_port(opcode); SEND(&port, __VA_ARGS__); result(&port); })

static int64_t write_bytes(uint32_t opcode, uint64_t file, const char *bytes, uint64_t size) {
    struct port port = open_port(opcode);
    if (opcode == WRITE_TO_STREAM)
        SEND(&port, file);
    send_bytes(&port, bytes, size);
    return result(&port);
}

static int64_t read_bytes(uint32_t opcode, uint64_t file, char *bytes, uint64_t size) {
    struct port port = open_port(opcode);
    SEND(&port, size, file);
    uint64_t count = receive_bytes(&port, bytes);
    if (opcode == READ)
        return result(&port) == (int64_t)count ? count : -1;
    close_port(&port);
    return count;
}

static uint64_t open_file(const char *path, const char *mode) {
    struct port port = open_port(OPEN);
    send_string(&port, path);
    SEND(&port, mode[0] | mode[1] << 8);
    return result(&port);
}

// REMOVE, SYSTEM, or RENAME with its second string.
static int call_with_strings(uint32_t opcode, const char *first, const char *second) {
    struct port port = open_port(opcode);
    send_string(&port, first);
    if (second)
        send_string(&port, second);
    return result(&port);
}

static int print_block(uint32_t opcode, uint64_t file, const char *format, const void *arguments) {
    struct port port = open_port(opcode);
    if (opcode == PRINTF_TO_STREAM || opcode == PACKED_TO_STREAM)
        SEND(&port, file);
    send_string(&port, format);
    send_bytes(&port, arguments, receive(&port)[0]);
    while (__gpu_ballot(port.mask, receive(&port)[1] != 0))
        send_string(&port, (const char *)port.slot[1]);
    int count = port.slot[0];
    close_port(&port);
    return count;
}

// EXIT or ABORT.
static void end(uint32_t opcode, int status) {
    struct port port = open_port(opcode);
    flip(&port);
    receive(&port);
    SEND(&port, status);
    __gpu_exit();
}

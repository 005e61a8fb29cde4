/* Decodes requests, carries them out and encodes the replies. */
#include "runner.h"
#include "frame.h"
#include "port.h"
#include "runner_config.h"
#include "store.h"
#include "window.h"
#include <string.h>
#include <zcbor_decode.h>
#include <zcbor_encode.h>

enum { MAX_NUMBERS = 4, MAX_FIELDS = 255, SETUP_TIMEOUT_MS = 5000 };

struct request {
    uint32_t sequence, command, numbers[MAX_NUMBERS];
    struct zcbor_string content;
};

static const struct engine *const *engines;
static const struct engine *engine; /* null until a model is loaded */
static struct model_facts facts;
static char explanation[160];
static uint8_t reply_bytes[MAX_MESSAGE_BYTES];
static uint32_t reply_size;
static zcbor_state_t reply[4];

void runner_explain(const char *text)
{
    const size_t used = strlen(explanation), room = sizeof explanation - 1 - used;
    memcpy(explanation + used, text, strlen(text) < room ? strlen(text) : room);
}

static void put_numbers(const uint32_t *numbers, uint32_t count)
{
    while (count--)
        zcbor_uint32_put(reply, *numbers++);
}

static void put_text(const char *text) { zcbor_tstr_encode_ptr(reply, text, strlen(text)); }

static bool holds(struct bytes region, uint32_t offset, uint32_t size)
{
    return offset <= region.size && size <= region.size - offset;
}

static enum status put_part(struct bytes region, uint32_t offset, uint32_t size)
{
    if (!holds(region, offset, size) || size > MAX_CHUNK_BYTES)
        return STATUS_BAD_REQUEST;
    zcbor_bstr_encode_ptr(reply, (const char *)region.start + offset, size);
    return STATUS_OK;
}

static enum status hello(const struct request *request)
{
    (void)request;
    put_text(RUNNER_BOARD);
    put_numbers((uint32_t[]){port_clock_hz(), store_flash_capacity_bytes(), RUNNER_ARENA_BYTES}, 3);
    for (const struct engine *const *each = engines; *each; each++) {
        put_text((*each)->name);
        put_text((*each)->operators);
    }
    return STATUS_OK;
}

static enum status begin(const struct request *request)
{
    engine = NULL;
    return store_begin(request->numbers[0], request->numbers[1], request->numbers[2]);
}

static enum status chunk(const struct request *request)
{
    return store_append(request->numbers[0], request->content.value, request->content.len);
}

static enum status load(const struct request *request)
{
    const struct engine *const *chosen = engines;
    while (*chosen && (uint32_t)(chosen - engines) != request->numbers[0])
        chosen++;
    if (!*chosen)
        return STATUS_BAD_REQUEST;
    engine = NULL;
    struct bytes model;
    enum status status = store_finish(&model);
    if (status != STATUS_OK)
        return status;
    port_deadline_ms(SETUP_TIMEOUT_MS);
    status = (*chosen)->load(model, store_arena(), &facts);
    port_deadline_ms(0);
    if (status == STATUS_OK)
        engine = *chosen;
    put_numbers((uint32_t[]){facts.arena_bytes, facts.layers}, 2);
    return status;
}

static enum status write_input(const struct request *request)
{
    const uint32_t index = request->numbers[0], offset = request->numbers[1];
    if (index >= facts.inputs || !holds(engine->input(index), offset, request->content.len))
        return STATUS_BAD_REQUEST;
    memcpy(engine->input(index).start + offset, request->content.value, request->content.len);
    return STATUS_OK;
}

static enum status read_output(const struct request *request)
{
    if (request->numbers[0] >= facts.outputs)
        return STATUS_BAD_REQUEST;
    return put_part(engine->output(request->numbers[0]), request->numbers[1], request->numbers[2]);
}

static enum status read_arena(const struct request *request)
{
    return put_part(store_arena(), request->numbers[0], request->numbers[1]);
}

static enum status run(const struct request *request)
{
    const uint32_t *n = request->numbers;
    const struct window_request plan = {.windows = n[0], .repeats = n[1], .gap_ms = n[2], .timeout_ms = n[3]};
    uint32_t cycles[MAX_COUNTS], stack_bytes = 0;
    if (plan.windows > MAX_COUNTS || !plan.timeout_ms || plan.gap_ms > SETUP_TIMEOUT_MS)
        return STATUS_BAD_REQUEST;
    if (!window_run(engine, plan, cycles, &stack_bytes))
        return STATUS_BAD_MODEL;
    put_numbers(&stack_bytes, 1);
    put_numbers(cycles, plan.windows);
    return STATUS_OK;
}

static enum status profile(const struct request *request)
{
    const uint32_t first = request->numbers[0], count = request->numbers[1], timeout_ms = request->numbers[2];
    uint32_t cycles[MAX_COUNTS] = {0};
    if (count > MAX_COUNTS || first > facts.layers || count > facts.layers - first || !timeout_ms)
        return STATUS_BAD_REQUEST;
    port_deadline_ms(timeout_ms);
    port_start_counting();
    const bool ok = engine->profile(first, count, cycles);
    port_deadline_ms(0);
    put_numbers(cycles, count);
    return ok ? STATUS_OK : STATUS_BAD_MODEL;
}

static const struct {
    enum status (*carry_out)(const struct request *);
    uint8_t numbers;
    bool has_content, needs_model;
} commands[COMMAND_COUNT] = {
    [COMMAND_HELLO] = {hello, 0, false, false},
    [COMMAND_BEGIN] = {begin, 3, false, false},
    [COMMAND_CHUNK] = {chunk, 1, true, false},
    [COMMAND_LOAD] = {load, 1, false, false},
    [COMMAND_WRITE_INPUT] = {write_input, 2, true, true},
    [COMMAND_READ_OUTPUT] = {read_output, 3, false, true},
    [COMMAND_RUN] = {run, 4, false, true},
    [COMMAND_PROFILE] = {profile, 3, false, true},
    [COMMAND_READ_ARENA] = {read_arena, 2, false, true},
};

static enum status decode(const struct frame *frame, struct request *request)
{
    ZCBOR_STATE_D(state, 1, frame->message, frame->size, 1, 0);
    uint32_t version;
    if (!zcbor_list_start_decode(state) || !zcbor_uint32_decode(state, &version) ||
        !zcbor_uint32_decode(state, &request->sequence))
        return STATUS_BAD_REQUEST;
    if (version != PROTOCOL_VERSION)
        return STATUS_BAD_VERSION;
    if (!zcbor_uint32_decode(state, &request->command) || request->command >= COMMAND_COUNT)
        return STATUS_BAD_REQUEST;
    for (uint32_t i = 0; i < commands[request->command].numbers; i++)
        if (!zcbor_uint32_decode(state, &request->numbers[i]))
            return STATUS_BAD_REQUEST;
    if (commands[request->command].has_content && !zcbor_bstr_decode(state, &request->content))
        return STATUS_BAD_REQUEST;
    return commands[request->command].needs_model && !engine ? STATUS_NO_MODEL : STATUS_OK;
}

static void open_reply(uint32_t sequence, enum status status)
{
    zcbor_new_encode_state(reply, sizeof reply / sizeof *reply, reply_bytes, sizeof reply_bytes, 1);
    zcbor_list_start_encode(reply, MAX_FIELDS);
    put_numbers((uint32_t[]){PROTOCOL_VERSION, sequence, status}, 3);
}

static void close_reply(void)
{
    zcbor_list_end_encode(reply, MAX_FIELDS);
    reply_size = (uint32_t)(reply->payload - reply_bytes);
}

static void answer(const struct frame *frame)
{
    struct request request = {0};
    memset(explanation, 0, sizeof explanation);
    enum status status = decode(frame, &request);
    open_reply(request.sequence, STATUS_OK);
    if (status == STATUS_OK)
        status = commands[request.command].carry_out(&request);
    if (port_failed_action()) {
        status = STATUS_DRIVER_FAILED;
        runner_explain(port_failed_action());
    }
    if (status != STATUS_OK) {
        open_reply(request.sequence, status);
        zcbor_bstr_encode_ptr(reply, explanation, strlen(explanation));
    }
    close_reply();
}

void runner_main(const struct engine *const *available)
{
    /* [version, 0, BAD_FRAME], kept apart so that the last real reply can still be sent again. */
    static const uint8_t bad_frame[] = {0x83, PROTOCOL_VERSION, 0, STATUS_BAD_FRAME};
    engines = available;
    store_init();
    open_reply(0, STATUS_RESTARTED);
    zcbor_uint32_put(reply, port_restart_cause());
    close_reply();
    frame_send(reply_bytes, reply_size);

    for (struct frame frame, answered = {0};;) {
        if (!frame_receive(&frame)) {
            frame_send(bad_frame, sizeof bad_frame);
            continue;
        }
        /* A request that is sent again, because its reply was lost, is not carried out again. */
        if (frame.size != answered.size || frame.checksum != answered.checksum)
            answer(&frame);
        answered = frame;
        frame_send(reply_bytes, reply_size);
    }
}

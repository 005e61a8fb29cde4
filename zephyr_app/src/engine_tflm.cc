// Runs a .tflite file in TensorFlow Lite Micro.
#include <cstdarg>
#include <cstdio>
#include <new>

#include "runner_resolver.h"
#include "tensorflow/lite/micro/micro_interpreter.h"
#include "tensorflow/lite/micro/micro_resource_variable.h"
#include "tensorflow/lite/schema/schema_utils.h"

extern "C" {
#include "engine.h"
#include "port.h"
}

namespace {

constexpr uint32_t kSmallestArenaBytes = 1024;

class LayerTimer : public tflite::MicroProfilerInterface {
public:
    uint32_t first = 0, count = 0, layer = 0, *cycles = nullptr;

    uint32_t BeginEvent(const char *) override
    {
        depth_++;
        return port_cycles();
    }

    void EndEvent(uint32_t start) override
    {
        if (--depth_) // an operator inside IF or WHILE
            return;
        if (layer - first < count)
            cycles[layer - first] = port_cycles() - start;
        layer++;
    }

private:
    uint32_t depth_ = 0;
};

// Never destroyed: all that it owns is in the arena, and its model may already be overwritten.
alignas(tflite::MicroInterpreter) uint8_t interpreter_bytes[sizeof(tflite::MicroInterpreter)];
tflite::MicroInterpreter *interpreter;
LayerTimer timer;

const tflite::MicroOpResolver &resolver()
{
    static runner_resolver operators;
    [[maybe_unused]] static const TfLiteStatus added = runner_add_operators(operators);
    return operators;
}

int count_resource_variables(const tflite::Model *model)
{
    int count = 0;
    for (const auto *subgraph : *model->subgraphs())
        for (uint32_t i = 0; i < tflite::NumSubgraphOperators(subgraph); i++) {
            const auto *code = model->operator_codes()->Get(subgraph->operators()->Get(i)->opcode_index());
            count += tflite::GetBuiltinCode(code) == tflite::BuiltinOperator_VAR_HANDLE;
        }
    return count;
}

status load(bytes file, bytes arena, model_facts *facts)
{
    const tflite::Model *model = tflite::GetModel(file.start);
    if (!tflite::ModelBufferHasIdentifier(file.start))
        return STATUS_BAD_MODEL;
    if (arena.size < kSmallestArenaBytes)
        return STATUS_OUT_OF_RAM;
    auto *allocator = tflite::MicroAllocator::Create(arena.start, arena.size);
    const int variable_count = count_resource_variables(model);
    auto *variables = variable_count ? tflite::MicroResourceVariables::Create(allocator, variable_count) : nullptr;
    interpreter = new (interpreter_bytes) tflite::MicroInterpreter(model, resolver(), allocator, variables, &timer);
    if (interpreter->AllocateTensors() != kTfLiteOk)
        return STATUS_BAD_MODEL;
    facts->arena_bytes = interpreter->arena_used_bytes();
    facts->layers = tflite::NumSubgraphOperators(model, 0);
    facts->inputs = interpreter->inputs_size();
    facts->outputs = interpreter->outputs_size();
    return STATUS_OK;
}

bytes content(TfLiteTensor *tensor) { return {tensor->data.uint8, tensor->bytes}; }
bytes input(uint32_t index) { return content(interpreter->input(index)); }
bytes output(uint32_t index) { return content(interpreter->output(index)); }
bool run() { return interpreter->Invoke() == kTfLiteOk; }

bool profile(uint32_t first, uint32_t count, uint32_t *cycles)
{
    timer.first = first, timer.count = count, timer.layer = 0, timer.cycles = cycles;
    const bool ok = run();
    timer.count = 0;
    return ok;
}

} // namespace

extern "C" const engine tflm_engine = {"tflm", RUNNER_OPERATOR_NAMES, load, input, output, run, profile};

// The library's messages go to the host with the error reply.
extern "C" void __wrap_DebugLog(const char *format, va_list arguments)
{
    char text[128];
    vsnprintf(text, sizeof text, format, arguments);
    runner_explain(text);
}

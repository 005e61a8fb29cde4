// The audio front end as a TensorFlow Lite Micro operator.
#include "audio.h"
#include "tensorflow/lite/micro/kernels/kernel_util.h"
#include "tensorflow/lite/micro/micro_context.h"

namespace {

enum Input { kSamples, kSettings, kTaper, kTwiddles, kEdges, kSlopes, kCosines };
constexpr int32_t kVersion = 1;

struct State {
    audio_plan plan;
    int scratch_index;
};

TfLiteStatus prepare(TfLiteContext *context, TfLiteNode *node)
{
    auto has = [&](Input index) { return index < node->inputs->size; };
    auto tensor = [&](Input index) { return tflite::micro::GetEvalInput(context, node, index); };
    auto size = [&](Input index) { return tflite::micro::GetTensorShape(tensor(index)).FlatSize(); };
    auto table = [&](Input index) { return has(index) ? tensor(index)->data.i16 : nullptr; };
    TF_LITE_ENSURE(context, has(kTwiddles) && has(kEdges) == has(kSlopes));
    TF_LITE_ENSURE_EQ(context, tensor(kSettings)->data.i32[0], kVersion);

    auto *state = static_cast<State *>(context->AllocatePersistentBuffer(context, sizeof(State)));
    TF_LITE_ENSURE(context, state != nullptr);
    node->user_data = state;
    const int32_t window = size(kTaper), hop = tensor(kSettings)->data.i32[1];
    TF_LITE_ENSURE(context, hop > 0 && window <= size(kSamples));
    const int32_t frames = (size(kSamples) - window) / hop + 1;
    const int32_t bands = has(kEdges) ? size(kEdges) - 2 : 0;
    const int32_t coefficients = has(kCosines) ? size(kCosines) / bands : 0;
    state->plan = {window, hop, frames, bands, coefficients,
                   table(kTaper), table(kTwiddles), table(kEdges), table(kSlopes), table(kCosines)};
    return context->RequestScratchBufferInArena(context, AUDIO_SCRATCH_BYTES(window), &state->scratch_index);
}

TfLiteStatus invoke(TfLiteContext *context, TfLiteNode *node)
{
    const auto *state = static_cast<const State *>(node->user_data);
    const audio_plan plan = state->plan;
    audio_each_frame(&plan, tflite::micro::GetEvalInput(context, node, kSamples)->data.i16,
                     tflite::micro::GetEvalOutput(context, node, 0)->data.int8,
                     context->GetScratchBuffer(context, state->scratch_index));
    return kTfLiteOk;
}

} // namespace

// Weak, so that the copies in several exports link into one program.
__attribute__((weak)) TFLMRegistration *evoboard_audio_operator()
{
    static TFLMRegistration registration = tflite::micro::RegisterOp(nullptr, prepare, invoke);
    return &registration;
}

#include "lib/model/fix_advice.h"

#include <absl/strings/ascii.h>

#include "lib/base/status.h"
#include "lib/model/fixes.h"
#include "lib/model/step_plan.h"

namespace gpuferry {
namespace {

// Empty where the framework does not allow it.
struct Sketches {
  std::string_view pin_input;
  std::string_view send;
  std::string_view send_async;
  std::string_view send_ahead;
  std::string_view receive;
  std::string_view pack_sends;
  std::string_view pack_receives;
  std::string_view stage_setup;
  std::string_view stage_send;
  std::string_view stage_receive;
  // {0} is the number of chunks, and {1} that of streams.
  std::string_view chunked;
  std::string_view mapped;
};

constexpr std::string_view kImport = "import gpuferry  # the Python package\n";

constexpr Sketches kCuda = {
    .pin_input = "cudaMallocHost(&in, in_bytes);  // once, in place of malloc; fill it in place\n",
    .send = "cudaMemcpy(d_in, in, in_bytes, cudaMemcpyHostToDevice);\n",
    .send_async =
        "cudaMemcpyAsync(d_in, in, in_bytes, cudaMemcpyHostToDevice, stream);  // and no wait\n",
    .send_ahead = R"(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);  // once
cudaStreamWaitEvent(stream, sent);  // each step, before its kernels
std::swap(d_in, d_next);
cudaEventRecord(done, stream); cudaStreamWaitEvent(side, done);  // d_next was in use
cudaMemcpyAsync(d_next, next_in, in_bytes, cudaMemcpyHostToDevice, side);
cudaEventRecord(sent, side);
)",
    .receive = R"(cudaMallocHost(&out, out_bytes);  // once
cudaMemcpy(out, d_out, out_bytes, cudaMemcpyDeviceToHost);
)",
    .pack_sends = R"(for (int i = 0; i < n; ++i) memcpy(packed + offset[i], item[i], size[i]);
cudaMemcpy(d_packed, packed, total, cudaMemcpyHostToDevice);  // item i: d_packed + offset[i]
)",
    .pack_receives =
        "cudaMemcpy(results, d_results, total, cudaMemcpyDeviceToHost);  // all, from one array\n",
    .stage_setup = "gpuferry::StagedCopier copier;  // once; from staged_copier.h\n",
    .stage_send = "copier.ToDevice(d_in, in, in_bytes);\n",
    .stage_receive = "copier.ToHost(out, d_out, out_bytes);\n"};

constexpr Sketches kPyTorch = {
    .pin_input =
        R"(x = torch.empty(shape, pin_memory=True)  # once; or DataLoader(..., pin_memory=True)
)",
    .send = "batch = x.to(\"cuda\")\n",
    .send_async = "batch = x.to(\"cuda\", non_blocking=True)  # and no torch.cuda.synchronize()\n",
    .send_ahead =
        R"(torch.cuda.current_stream().wait_stream(side)  # side = torch.cuda.Stream(), once
batch = upcoming; batch.record_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    upcoming = next_x.to("cuda", non_blocking=True)
)",
    .receive = R"(out = torch.empty(out_shape, pin_memory=True)  # once
out.copy_(result)  # in place of result.cpu()
)",
    .pack_sends =
        "parts = torch.cat(items).to(\"cuda\").split([len(x) for x in items])  # or torch.stack\n",
    .pack_receives = "values = torch.stack(results).cpu()  # in place of each .item() or .cpu()\n",
    .stage_setup = kImport,
    .stage_send = "batch = gpuferry.staged.copy(torch.empty_like(x, device=\"cuda\"), x)\n",
    .stage_receive =
        "out = gpuferry.staged.copy(torch.empty_like(result, device=\"cpu\"), result.detach())\n",
    .chunked = R"(streams = [torch.cuda.Stream() for _ in range({1})]  # once; x and out are pinned
for i, (part, dest) in enumerate(zip(x.chunk({0}), out.chunk({0}))):
    with torch.cuda.stream(streams[i % {1}]):
        dest.copy_(model(part.to("cuda", non_blocking=True)), non_blocking=True)
torch.cuda.synchronize()
)"};

constexpr Sketches kCuPy = {
    .pin_input = "x = cupyx.empty_pinned(shape, dtype)  # once; fill it in place\n",
    .send = "batch.set(x)  # in place of cupy.asarray(x); batch = cupy.empty(shape, dtype), once\n",
    .send_async = "batch.set(x, stream=cupy.cuda.get_current_stream())  # and no synchronize()\n",
    .send_ahead = R"(side = cupy.cuda.Stream(non_blocking=True)  # once
cupy.cuda.get_current_stream().wait_event(side.record())  # each step, before its kernels
batch, upcoming = upcoming, batch
side.wait_event(cupy.cuda.get_current_stream().record())  # upcoming was in use
upcoming.set(next_x, stream=side)
)",
    .receive = R"(out = cupyx.empty_pinned(out_shape, dtype)  # once
result.get(out=out)  # in place of result.get() or cupy.asnumpy(result)
)",
    .pack_sends = "parts = cupy.asarray(numpy.stack(items))  # or numpy.concatenate, and slices\n",
    .pack_receives = "values = cupy.stack(results).get()  # in place of each .get() or float()\n",
    .stage_setup = kImport,
    .stage_send = "batch = gpuferry.staged.copy(cupy.empty(x.shape, x.dtype), x)\n",
    .stage_receive =
        "out = gpuferry.staged.copy(numpy.empty(result.shape, result.dtype), result)\n",
    .chunked = R"(streams = [cupy.cuda.Stream() for _ in range({1})]  # once; x and out are pinned
parts, dests = numpy.array_split(x, {0}), numpy.array_split(out, {0})
for i, (part, dest) in enumerate(zip(parts, dests)):
    with streams[i % {1}]:
        compute(cupy.asarray(part)).get(out=dest, blocking=False)
cupy.cuda.Device().synchronize()
)"};

constexpr Sketches kNumba = {
    .pin_input = "x = cuda.pinned_array(shape, dtype)  # once; fill it in place\n",
    .send = "batch.copy_to_device(x)  # batch = cuda.device_array_like(x), once\n",
    .send_async = "batch.copy_to_device(x, stream=stream)  # then kernel[grid, block, stream]\n",
    .send_ahead =
        R"(side, stream, sent, done = cuda.stream(), cuda.stream(), cuda.event(), cuda.event()
sent.wait(stream)  # each step, before kernel[grid, block, stream]
batch, upcoming = upcoming, batch
done.record(stream); done.wait(side)  # upcoming was in use
upcoming.copy_to_device(next_x, stream=side); sent.record(side)
)",
    .receive = R"(out = cuda.pinned_array(out_shape, dtype)  # once
result.copy_to_host(out)  # in place of result.copy_to_host()
)",
    .pack_sends =
        "parts = cuda.to_device(numpy.stack(items))  # or numpy.concatenate, and slices\n",
    .pack_receives = "values = results.copy_to_host()  # all, from one device array\n",
    .stage_setup = kImport,
    .stage_send = "gpuferry.staged.copy(batch, x)  # batch = cuda.device_array_like(x), once\n",
    .stage_receive =
        "out = gpuferry.staged.copy(numpy.empty(result.shape, result.dtype), result)\n",
    .chunked = R"(streams = [cuda.stream() for _ in range({1})]  # once; x and out are pinned
for i in range({0}):  # a and b: chunk i's slices of the input and the output
    s = streams[i % {1}]
    d_x[a].copy_to_device(x[a], stream=s)
    kernel[grid, block, s](d_x[a], d_out[b])
    d_out[b].copy_to_host(out[b], stream=s)
cuda.synchronize()
)",
    .mapped =
        R"(x, out = cuda.mapped_array(shape, dtype), cuda.mapped_array(out_shape, dtype)  # once
kernel[grid, block](x, out)
cuda.synchronize()  # out is now complete
)"};

constexpr Sketches kJax = {
    .send_ahead = R"(result = model(upcoming)  # returns at once
upcoming = jax.device_put(next_x)  # before anything reads result
)",
    .pack_sends = "parts = jax.device_put(numpy.stack(items))  # and index it inside jax.jit\n",
    .pack_receives = "values = jax.device_get(jax.numpy.stack(results))\n"};

const Sketches& SketchesOf(v1::Framework framework) {
  switch (framework) {
    case v1::FRAMEWORK_PYTORCH:
      return kPyTorch;
    case v1::FRAMEWORK_CUPY:
      return kCuPy;
    case v1::FRAMEWORK_NUMBA:
      return kNumba;
    case v1::FRAMEWORK_JAX:
      return kJax;
    default:
      return kCuda;
  }
}

// Which ways the copies go that the fix packs, stages or pins.
Ways WaysOf(const v1::ReplaySpec& spec, v1::Fix fix) {
  const StepPlan plan = PlanOf(spec.profile(), spec.framework(), fix).value_or(StepPlan());
  Ways ways{false, false};
  for (int i = 0; i < std::ssize(plan.actions); ++i) {
    const v1::Operation& was = spec.profile().operations(i);
    const Action& now = plan.actions[i];
    const bool moved =
        fix == v1::FIX_STAGE
            ? now.memory == HostMemory::kStaged
            : now.is_copy() && (was.staged_by_framework() || (was.memory() == v1::MEMORY_PAGEABLE &&
                                                              now.memory != HostMemory::kPageable));
    const bool changed = fix == v1::FIX_PACK ? now.kind != was.kind() : moved;
    const bool waited = plan.actions[(i + 1) % plan.actions.size()].kind == v1::OPERATION_KIND_WAIT;
    if (changed && was.kind() == v1::OPERATION_KIND_SEND) {
      ways.send = true;
      ways.unwaited_send = ways.unwaited_send || !waited;
    }
    if (changed && was.kind() == v1::OPERATION_KIND_RECEIVE) ways.receive = true;
  }
  return ways;
}

std::string SketchOf(const v1::ReplaySpec& spec, v1::Fix fix, Ways ways) {
  if (fix != v1::FIX_ALL) return CodeSketchOf(fix, spec.framework(), ways);
  const bool ahead = PlanOf(spec.profile(), spec.framework(), v1::FIX_AHEAD).has_value();
  return CodeSketchOf(ahead ? v1::FIX_AHEAD : v1::FIX_ASYNC, spec.framework(), ways) +
         SketchOf(spec, v1::FIX_PACK, WaysOf(spec, v1::FIX_PACK));
}

}  // namespace

std::string InstructionFor(v1::Fix fix, v1::Framework framework, bool pins) {
  switch (fix) {
    case v1::FIX_PACK:
      return "Pack the small copies into one";
    case v1::FIX_STAGE:
      return framework == v1::FRAMEWORK_CUDA ? "Copy with gpuferry's StagedCopier"
                                             : "Copy with gpuferry.staged.copy";
    case v1::FIX_PIN:
      return "Pin and reuse the host buffers";
    case v1::FIX_ASYNC:
      return pins ? "Use pinned buffers, and wait only for results" : "Wait only for results";
    case v1::FIX_AHEAD:
      return !Allows(framework, v1::FIX_PIN) || !pins
                 ? "Send each input a step ahead"
                 : "Send each input a step ahead, from pinned buffers";
    default:
      return "Pin, pack the small copies, and overlap the rest";
  }
}

std::string ConditionOf(v1::Fix fix, v1::Framework framework) {
  switch (fix) {
    case v1::FIX_PACK:
      return "All the items must be ready together.";
    case v1::FIX_STAGE:
      return "The data stays pageable, and each copy uses several CPU cores. The library comes "
             "with gpuferryd.";
    case v1::FIX_PIN:
      return "Produce the data in the pinned buffers: copying it there loses much of the gain.";
    case v1::FIX_ASYNC:
      return "The host must not refill a buffer before its copy has ended.";
    default:
      return !Allows(framework, v1::FIX_PIN)
                 ? "The next input must not depend on this step's result."
                 : "The next input must be ready in a pinned buffer of its own, and not depend on "
                   "this step's result. Send the first before the loop.";
  }
}

std::string CodeSketchOf(v1::Fix fix, v1::Framework framework, Ways ways) {
  const Sketches& sketches = SketchesOf(framework);
  std::string code;
  const auto add = [&](bool wanted, std::string_view lines) { code += wanted ? lines : ""; };
  if (fix == v1::FIX_STAGE) {
    add(true, sketches.stage_setup);
    add(ways.send, sketches.stage_send);
    add(ways.receive, sketches.stage_receive);
    return code;
  }
  if (fix == v1::FIX_PACK) {
    add(ways.send, sketches.pack_sends);
    add(ways.receive, sketches.pack_receives);
    return code;
  }
  add(ways.send, sketches.pin_input);
  add(ways.send && fix == v1::FIX_PIN, ways.unwaited_send ? sketches.send_async : sketches.send);
  add(fix == v1::FIX_ASYNC, sketches.send_async);
  add(fix == v1::FIX_AHEAD, sketches.send_ahead);
  add(ways.receive, sketches.receive);
  return code;
}

FixAdvice AdviceOn(v1::Fix fix, const v1::ReplaySpec& spec) {
  const std::string guess = spec.profile().staging_is_guessed()
                                ? " It assumes that the host's time before each send is a memcpy, "
                                  "as in safetensors, and not work such as decoding."
                                : "";
  if (fix == v1::FIX_ACCELERATE) {
    return {"Run it unchanged under 'gpuferry accelerate'",
            "This also covers the copies that libraries make. It uses several CPU cores." + guess,
            "gpuferry accelerate -- COMMAND\n", true};
  }
  const Ways ways = WaysOf(spec, fix);
  std::string instruction = InstructionFor(fix, spec.framework(), ways.any());
  instruction[0] = absl::ascii_tolower(instruction[0]);
  return {"In your own code, " + instruction, ConditionOf(fix, spec.framework()) + guess,
          SketchOf(spec, fix, ways), ways.any()};
}

std::string ChunkedSketchOf(v1::Framework framework, uint32_t chunks, uint32_t streams) {
  return fmt::format(fmt::runtime(std::string(SketchesOf(framework).chunked)), chunks, streams);
}

std::string MappedSketchOf(v1::Framework framework) {
  return std::string(SketchesOf(framework).mapped);
}

}  // namespace gpuferry

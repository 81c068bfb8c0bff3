#include <absl/strings/numbers.h>

#include "client/commands/commands.h"
#include "lib/base/text.h"
#include "lib/model/names.h"
#include "lib/output/code/cuda_program.h"

namespace gpuferry {
namespace {

struct CodeRequest {
  std::string run = "last";
  std::optional<uint32_t> gpu;
  std::optional<v1::Strategy> strategy;
};

absl::StatusOr<uint32_t> ParseGpuNumber(const std::string& text) {
  uint32_t gpu = 0;
  if (absl::SimpleAtoi(text, &gpu)) return gpu;
  return BadInput("{} is not a GPU's number", Quoted(text));
}

absl::StatusOr<v1::Strategy> ParseStrategy(const std::string& text) {
  if (const auto strategy = ParseName<v1::Strategy>(text); strategy.ok()) return *strategy;
  return WithHint(BadInput("{} is not a strategy", Quoted(text)),
                  "see 'gpuferry run overlap --help'");
}

absl::StatusOr<int> WriteCode(const Context& context, const CodeRequest& request) {
  ASSIGN_OR_RETURN(const v1::Run run, RunSource(context).Load(request.run));
  ASSIGN_OR_RETURN(const std::string program,
                   output::CudaProgramOf(run, request.gpu, request.strategy));
  Print(program);
  return kExitFine;
}

}  // namespace

Command CodeCommand(const Context& context) {
  const auto request = std::make_shared<CodeRequest>();
  return {.name = "code",
          .summary = "Print a run's winning strategy as a whole CUDA program.",
          .examples = R"(Example:
  gpuferry run overlap --chunks 1..64 --kernel 3ms
  gpuferry code > program.cu
  nvcc -O2 -std=c++17 -arch=native program.cu -o program && ./program)",
          .flags = {{"run", "RUN", "A run of overlap or advise: an id or a saved file (last)",
                     Into(request->run)},
                    {"--strategy", "NAME", "This one instead, at its fastest setting",
                     Into(request->strategy, ParseStrategy)},
                    {"--gpu", "N", "For a run on several GPUs, this one's (the first)",
                     Into(request->gpu, ParseGpuNumber)}},
          .action = [&context, request] { return WriteCode(context, *request); }};
}

}  // namespace gpuferry

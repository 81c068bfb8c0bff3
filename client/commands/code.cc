#include "client/commands/commands.h"
#include "lib/model/names.h"
#include "lib/output/code/cuda_program.h"

namespace gpuferry {
namespace {

struct CodeRequest {
  std::string run = "last";
  std::optional<v1::Strategy> strategy;
};

absl::StatusOr<int> WriteCode(const Context& context, const CodeRequest& request) {
  ASSIGN_OR_RETURN(const v1::Run run, RunSource(context).Load(request.run));
  ASSIGN_OR_RETURN(const std::string program, output::CudaProgramOf(run, request.strategy));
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
                     Into(request->strategy,
                          [](const std::string& name) { return ParseName<v1::Strategy>(name); })}},
          .action = [&context, request] { return WriteCode(context, *request); }};
}

}  // namespace gpuferry

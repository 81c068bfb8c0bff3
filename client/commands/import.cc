#include "lib/analysis/import/import.h"

#include "client/commands/commands.h"
#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

namespace gpuferry {
namespace {

struct ImportRequest {
  std::string file;
  import::ImportOptions options;
};

absl::StatusOr<int> RunImport(const Context& context, const ImportRequest& request) {
  if (request.options.megabyte == 0U || request.options.buffer_bytes == 0U)
    return BadInput("a size must be above 0");
  const absl::StatusOr<std::string> text = ReadFile(request.file);
  if (!text.ok()) return AsBadInput(text.status());
  const absl::StatusOr<v1::Run> run = import::Import(*text, request.options);
  RETURN_IF_ERROR(WithContext(Printable(request.file), run.status()));
  context.Show(output::OutputOf(*run));
  return ExitStatusOf(*run, context.strict);
}

}  // namespace

std::vector<Command> ImportCommands(const Context& context) {
  const auto request = std::make_shared<ImportRequest>();
  return {
      {.name = "import",
       .summary = "Turn the saved output of bandwidthTest or nvbandwidth into a run.",
       .examples = "Example:\n  gpuferry import old.txt --format json > old.json",
       .flags = {{"file", "FILE", "The output, as text, CSV or JSON; - reads standard input",
                  Into(request->file), true},
                 {"--megabyte", "SIZE", "What an old bandwidthTest meant by MB (1024000)",
                  Into(request->options.megabyte, ParseBytes)},
                 {"--buffer-size", "SIZE", "nvbandwidth's buffer size, such as 64MiB (its default)",
                  Into(request->options.buffer_bytes, ParseBytes)}},
       .action = [&context, request] { return RunImport(context, *request); }}};
}

}  // namespace gpuferry

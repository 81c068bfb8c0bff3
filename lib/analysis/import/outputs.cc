#include "lib/analysis/import/outputs.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <utility>

#include "lib/analysis/import/imported_run.h"
#include "lib/analysis/import/pasted_text.h"

namespace gpuferry::import {
namespace {

// An output goes through these in order, so a step back is the start of another.
enum class Stage { kNothing, kCommand, kBanner, kGpus, kResults, kEnded };

class Splitter {
 public:
  Splitter(std::span<const Line> lines,
           const std::function<absl::Status(const ProgramOutput&)>& read)
      : lines_(lines), read_(read) {}

  absl::Status Split() {
    for (; at_ < lines_.size(); ++at_) RETURN_IF_ERROR(Step(lines_[at_]));
    return Flush(lines_.size());
  }

 private:
  absl::Status Step(const Line& line) {
    if (line.is_json) {
      RETURN_IF_ERROR(Enter(Stage::kEnded, kNvbandwidthName, stage_ > Stage::kCommand));
      return Flush(at_ + 1);
    }
    if (IsBandwidthTestBanner(line.text))
      return Enter(Stage::kBanner, kBandwidthTestName, stage_ >= Stage::kBanner);
    if (IsNvbandwidthBanner(line.text))
      return Enter(Stage::kBanner, kNvbandwidthName, stage_ >= Stage::kBanner);
    if (IsBandwidthTestResult(line.text))
      return Enter(Stage::kResults, kBandwidthTestName, stage_ == Stage::kEnded);
    if (IsNvbandwidthResult(line.text)) return Enter(Stage::kResults, kNvbandwidthName, false);
    if (const std::optional<ListedGpu> gpu = GpuListedIn(line.text)) {
      const bool again = std::exchange(last_gpu_, gpu->index) >= gpu->index;
      return Enter(Stage::kGpus, "", stage_ > Stage::kGpus || (stage_ == Stage::kGpus && again));
    }
    if (program_ == kBandwidthTestName && IsBandwidthTestEnding(line.text)) {
      stage_ = Stage::kEnded;
    } else if (std::optional<ShellCommand> command = ParseShellCommand(lines_.subspan(at_))) {
      RETURN_IF_ERROR(Enter(Stage::kCommand, "", true));
      at_ += command->lines - 1;
      command_ = std::move(command);
    }
    return absl::OkStatus();
  }

  // `program` is empty for a line that either could have printed.
  absl::Status Enter(Stage stage, std::string_view program, bool starts_output) {
    if (starts_output || (!program.empty() && !program_.empty() && program != program_))
      RETURN_IF_ERROR(Flush(at_));
    if (!program.empty()) program_ = program;
    stage_ = stage;
    return absl::OkStatus();
  }

  absl::Status Flush(size_t end) {
    ProgramOutput output{std::exchange(program_, ""), std::exchange(command_, std::nullopt),
                         lines_.subspan(start_, end - start_)};
    start_ = end;
    stage_ = Stage::kNothing;
    if (output.command && output.command->program != output.program) output.command.reset();
    if (output.program.empty()) return absl::OkStatus();
    if (output.command) had_arguments_ = !output.command->arguments.empty();
    output.follows_arguments = !output.command && had_arguments_;
    return read_(output);
  }

  std::span<const Line> lines_;
  const std::function<absl::Status(const ProgramOutput&)>& read_;
  size_t at_ = 0;
  size_t start_ = 0;
  Stage stage_ = Stage::kNothing;
  std::string_view program_;
  std::optional<ShellCommand> command_;
  bool had_arguments_ = false;
  uint32_t last_gpu_ = 0;
};

std::string_view WithoutQuotes(std::string_view word) {
  word.remove_prefix(std::min(word.find_first_not_of("`'\""), word.size()));
  return word.substr(0, word.find_last_not_of("`'\";") + 1);
}

// A path, or a prompt with no space after it, may come before the name.
std::string_view ProgramIn(std::string_view word) {
  word = WithoutQuotes(word);
  const std::string name =
      absl::AsciiStrToLower(std::string(word.substr(word.find_last_of("/\\>$#") + 1)));
  if (name == "bandwidthtest" || name == "bandwidthtest.exe") return kBandwidthTestName;
  if (name == "nvbandwidth" || name == "nvbandwidth.exe") return kNvbandwidthName;
  return "";
}

bool EndsCommand(std::string_view word) {
  return word.find_first_of("|<>&") != std::string_view::npos || word.starts_with('#');
}

// Tells a command from a sentence that names the program.
bool MayFollowProgram(std::string_view word) {
  return word.starts_with('-') || word == "\\" || EndsCommand(word) ||
         (word.size() > 1 && Contains(word, "="));
}

}  // namespace

absl::Status ForEachOutput(std::span<const Line> lines,
                           const std::function<absl::Status(const ProgramOutput&)>& read) {
  return Splitter(lines, read).Split();
}

std::optional<ListedGpu> GpuListedIn(std::string_view line) {
  const std::string_view rest = Between(line, "Device ").value_or("");
  const std::optional<uint32_t> index = ParseIndex(rest.substr(0, rest.find(':')));
  const std::optional<std::string_view> name = Between(rest, ": ");
  // Other CUDA samples quote the name, and nvbandwidth -v prints "Host -> Device 0: 25.1 GB/s".
  if (!index || !name || name->starts_with('"') || Contains(line, "->")) return std::nullopt;
  const std::string_view address = Between(*name, " (", ")").value_or("");
  // A name can have brackets of its own, as "Orin (nvgpu)" does.
  if (!Contains(address, ":")) return ListedGpu{*index, Clipped(*name), ""};
  return ListedGpu{*index, Clipped(name->substr(0, name->find(" ("))), Clipped(address)};
}

std::optional<ShellCommand> ParseShellCommand(std::span<const Line> lines) {
  std::vector<std::string_view> words = WordsOf(lines.front().text);
  ShellCommand command;
  std::string_view host;
  std::string_view visible;
  size_t next = 0;
  while (next < words.size() && command.program.empty()) {
    const std::string_view word = words[next++];
    if (const auto rest = Between(word, "@"); rest && host.empty())
      host = rest->substr(0, rest->find_first_of(":]$"));
    if (word == "ssh" && next < words.size()) host = words[next];
    visible = Between(word, "CUDA_VISIBLE_DEVICES=").value_or(visible);
    if (next == words.size() || word.ends_with(';') || MayFollowProgram(words[next]))
      command.program = ProgramIn(word);
  }
  if (command.program.empty()) return std::nullopt;
  command.numbering = fmt::format("{}/{}", Clipped(host), Clipped(visible));

  while (words.back() == "\\" && command.lines < lines.size() && !lines[command.lines].is_json) {
    words.pop_back();
    std::ranges::copy(WordsOf(lines[command.lines++].text), std::back_inserter(words));
  }
  for (; next < words.size() && !words[next - 1].ends_with(';') && !EndsCommand(words[next]);
       ++next)
    command.arguments.emplace_back(WithoutQuotes(words[next]));
  return command;
}

}  // namespace gpuferry::import

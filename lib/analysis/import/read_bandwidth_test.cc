#include <absl/strings/ascii.h>

#include <array>
#include <tuple>

#include "lib/analysis/import/bandwidth_test.h"
#include "lib/analysis/import/imported_run.h"
#include "lib/analysis/import/pasted_text.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

namespace gpuferry::import {
namespace {

constexpr uint64_t kLaterMegabyte = 1'024'000;

struct Spelling {
  v1::Direction direction;
  std::string_view heading;
  std::string_view csv;
};

// In the order in which the program runs them.
constexpr std::array<Spelling, 3> kDirections = {{
    {v1::DIRECTION_H2D, "Host to Device Bandwidth", "bandwidthTest-H2D"},
    {v1::DIRECTION_D2H, "Device to Host Bandwidth", "bandwidthTest-D2H"},
    {v1::DIRECTION_D2D, "Device to Device Bandwidth", "bandwidthTest-D2D"},
}};

const Spelling* HeadingIn(std::string_view line) {
  for (const Spelling& spelling : kDirections) {
    const auto rest = Between(line, spelling.heading);
    if (rest && (rest->empty() || Contains(*rest, " Device(s)") || rest->starts_with(" for P")))
      return &spelling;
  }
  return nullptr;
}

const Spelling* CsvIn(std::string_view line) {
  for (const Spelling& spelling : kDirections) {
    if (Contains(Between(line, spelling.csv).value_or(""), "Bandwidth =")) return &spelling;
  }
  return nullptr;
}

bool IsModeLine(std::string_view line) {
  return line == "Quick Mode" || line == "Range Mode" || line == "Shmoo Mode";
}

v1::Memory MemoryIn(std::string_view text) {
  if (Contains(text, "Pinned") || Contains(text, "PINNED")) return v1::MEMORY_PINNED;
  const bool pageable =
      Contains(text, "Paged") || Contains(text, "Pageable") || Contains(text, "PAGEABLE");
  return pageable ? v1::MEMORY_PAGEABLE : v1::MEMORY_UNSPECIFIED;
}

// What a table's first lines, or a CSV line, say about its figures.
struct Heading {
  const Spelling* spelling = nullptr;
  size_t line = 0;
  v1::Memory memory = v1::MEMORY_UNSPECIFIED;
  bool write_combined = false;
  std::optional<std::string_view> gpu_count;
  // Empty until the line of column names.
  std::string_view unit;
  bool has_rows = false;
};

class Reader {
 public:
  Reader(const ProgramOutput& output, const ImportOptions& options, ImportedRun& run)
      : output_(output), options_(options), run_(run) {
    if (!output.command) return;
    const LooseFlags flags(output.command->arguments);
    asked_gpu_ = ParseIndex(flags.Text("device").value_or("0"));
    cpu_timing_ = flags.Has("cputiming");
  }

  absl::Status Read() {
    for (const Line& line : output_.lines) RETURN_IF_ERROR(AtLine(line.number, Read(line)));
    EndTable();
    if (start_line_ != 0 && !ended_)
      Incomplete("The bandwidthTest run of line {} ends before its Result line.", start_line_);
    return absl::OkStatus();
  }

 private:
  absl::Status Read(const Line& line) {
    const std::string_view text = line.text;
    if (start_line_ == 0 && (IsBandwidthTestBanner(text) || IsModeLine(text)))
      start_line_ = line.number;
    ended_ = ended_ || IsBandwidthTestEnding(text);
    if (Contains(text, "Invalid GPU number")) asked_gpu_ = 0;
    if (const Spelling* spelling = CsvIn(text)) return ReadCsv(line, spelling);
    if (std::optional<ListedGpu> gpu = GpuListedIn(text)) {
      gpu_ = std::move(gpu);
      ++listed_gpus_;
    } else if (const Spelling* spelling = HeadingIn(text)) {
      EndTable();
      table_ = {.spelling = spelling,
                .line = line.number,
                .gpu_count = Between(text, "Bandwidth, ", " Device")};
    }
    if (table_.spelling != nullptr && table_.unit.empty()) {
      if (table_.memory == v1::MEMORY_UNSPECIFIED) table_.memory = MemoryIn(text);
      table_.write_combined = table_.write_combined || Contains(text, "Write-Combined");
    }
    if (const auto unit = Between(text, "Bandwidth(", ")");
        unit && Contains(text, "Transfer Size") && !line.unterminated) {
      if (table_.spelling == nullptr || !table_.unit.empty())
        return BadInput("this table has lost the heading that gives its direction");
      table_.unit = *unit;
      return absl::OkStatus();
    }
    return ReadRow(line);
  }

  absl::Status ReadRow(const Line& line) {
    const std::vector<std::string_view> words = WordsOf(line.text);
    if (table_.unit.empty()) {
      if (!ended_ && words.size() == 2 && ParseDigits(words[0]) && ParseFigure(words[1]).ok())
        Incomplete("Line {} looks like a row but is in no table, and was left out.", line.number);
    } else if (!absl::ascii_isdigit(line.text[0])) {
      EndTable();
    } else if (line.unterminated && (ParseDigits(words.back()) || line.text.ends_with('.'))) {
      CutLine(line);  // A whole row ends in a decimal place.
    } else if (words.size() != 2) {
      return BadInput("{} is not a size and a rate", Quoted(line.text));
    } else {
      table_.has_rows = true;
      return Add(table_, words[0], words[1]);
    }
    return absl::OkStatus();
  }

  absl::Status ReadCsv(const Line& line, const Spelling* spelling) {
    EndTable();
    const std::string_view text = line.text;
    const std::string_view name = Between(text, spelling->csv, " ").value_or("");
    const Heading heading{
        .spelling = spelling,
        .line = line.number,
        .memory = MemoryIn(name),
        .write_combined = Contains(name, "WriteCombined"),
        .gpu_count = Between(text, "NumDevsUsed = "),
        .unit = Between(Between(text, "Bandwidth = ", ", ").value_or(""), " ").value_or("")};
    if (heading.gpu_count == std::nullopt && line.unterminated && !text.ends_with(" bytes")) {
      CutLine(line);
      return absl::OkStatus();
    }
    const auto size = Between(text, "Size = ", " bytes");
    const auto rate = Between(text, "Bandwidth = ", " ");
    if (!size || !rate || !Contains(text, " bytes"))
      return BadInput("{} lacks its bandwidth or its size", Quoted(text));
    // pdsh puts "HOST: " before each line, and grep "FILE:".
    const std::string label = Clipped(text.substr(0, text.find(spelling->csv)));
    if (label.ends_with(':') && !Contains(label, " ") && label != label_) {
      if (!label_.empty()) gpu_.reset();
      label_ = label;
      last_.reset();
    }
    return Add(heading, *size, *rate);
  }

  absl::Status Add(const Heading& heading, std::string_view size, std::string_view figure) {
    const std::optional<uint64_t> bytes = ParseDigits(size);
    if (!bytes || *bytes == 0) return BadInput("{} is not a size in bytes", Quoted(size));
    ASSIGN_OR_RETURN(double rate, ParseFigure(figure));
    RETURN_IF_ERROR(RefuseSum(heading));
    ASSIGN_OR_RETURN(const double unit, BytesIn(heading.unit));
    rate *= unit;

    v1::Measurement label;
    label.set_direction(heading.spelling->direction);
    label.set_engine(v1::ENGINE_COPY);
    label.set_bytes(*bytes);
    if (label.direction() == v1::DIRECTION_D2D) {
      rate /= 2;
      run_.findings().Add(
          {"import_d2d", v1::SEVERITY_INFO},
          "bandwidthTest counts each device-to-device byte twice, so those rates were halved.");
    } else if (heading.memory == v1::MEMORY_UNSPECIFIED) {
      return BadInput("nothing says whether this copy's memory was pinned or pageable");
    } else {
      const bool combined = heading.write_combined && heading.memory == v1::MEMORY_PINNED;
      label.set_memory(combined ? v1::MEMORY_WRITE_COMBINED : heading.memory);
    }
    const bool blocking = label.memory() == v1::MEMORY_PAGEABLE;
    label.set_call(blocking ? v1::CALL_BLOCKING : v1::CALL_ASYNC);
    label.set_clock(blocking || cpu_timing_ ? v1::CLOCK_HOST : v1::CLOCK_DEVICE);
    label.set_gpu(gpu_ ? gpu_->index : asked_gpu_.value_or(0));

    if (!last_) RETURN_IF_ERROR(StartOutput());
    // One invocation goes through the directions in order, and through rising sizes in each.
    const Position position = {heading.spelling, *bytes};
    if (!last_ || position <= *last_) run_.StartSeries(heading.line);
    last_ = position;
    return run_.Add({.label = std::move(label), .bytes_per_second = rate});
  }

  absl::Status StartOutput() {
    Origin& origin = run_.StartOutput(output_);
    if (!label_.empty()) origin.numbering = label_;
    if (gpu_) return run_.ListGpu(*gpu_);
    if (!asked_gpu_)
      run_.findings().Add(kImportGpuAssumed, "Figures with no Device line were taken as GPU 0's.");
    return absl::OkStatus();
  }

  absl::Status RefuseSum(const Heading& heading) const {
    if (heading.gpu_count) {
      const std::string_view count = *heading.gpu_count;
      if (count.substr(0, count.find_first_not_of("0123456789")) == "1") return absl::OkStatus();
    } else if (listed_gpus_ <= 1) {
      return absl::OkStatus();
    }
    return WithHint(
        BadInput("this rate is a sum over several GPUs, which cannot be set against any one GPU's"),
        "import the output of --device=N");
  }

  absl::StatusOr<double> BytesIn(std::string_view unit) {
    if (unit == "GB/s") return 1e9;
    if (unit != "MB/s") return BadInput("the unit {} is not known", Quoted(unit));
    const uint64_t megabyte = options_.megabyte.value_or(kLaterMegabyte);
    run_.findings().Add(
        {"import_megabyte", v1::SEVERITY_INFO,
         options_.megabyte
             ? ""
             : "The oldest versions mean 1,048,576; for those, pass --megabyte 1MiB."},
        fmt::format("One MB/s was taken as {} bytes a second.", FormatCount(megabyte)));
    return static_cast<double>(megabyte);
  }

  void EndTable() {
    if (table_.spelling != nullptr && !table_.has_rows)
      Incomplete("The table of line {} has no rows.", table_.line);
    table_ = {};
  }

  void CutLine(const Line& line) {
    Incomplete("Line {} is cut short, and was left out.", line.number);
  }

  void Incomplete(fmt::format_string<size_t&> sentence, size_t line) {
    run_.findings().Add(kImportIncomplete, fmt::format(sentence, line));
  }

  using Position = std::tuple<const Spelling*, uint64_t>;

  const ProgramOutput& output_;
  const ImportOptions& options_;
  ImportedRun& run_;
  std::optional<uint32_t> asked_gpu_;
  bool cpu_timing_ = false;
  std::optional<ListedGpu> gpu_;
  size_t listed_gpus_ = 0;
  std::string label_;
  Heading table_;
  std::optional<Position> last_;
  // 0 in an excerpt, which is not expected to have an ending either.
  size_t start_line_ = 0;
  bool ended_ = false;
};

}  // namespace

bool IsBandwidthTestBanner(std::string_view line) {
  return Contains(line, "Starting...") &&
         (Contains(line, "Bandwidth Test") || Contains(line, "bandwidthTest"));
}

bool IsBandwidthTestResult(std::string_view line) {
  return IsModeLine(line) || HeadingIn(line) != nullptr || CsvIn(line) != nullptr ||
         (Contains(line, "Transfer Size") && Contains(line, "Bandwidth("));
}

bool IsBandwidthTestEnding(std::string_view line) {
  return Contains(line, "Result = PASS") || Contains(line, "Result = FAIL") ||
         line.ends_with("PASSED") || line.ends_with("FAILED") ||
         line.starts_with("Usage: bandwidthTest");
}

absl::Status ReadBandwidthTest(const ProgramOutput& output, const ImportOptions& options,
                               ImportedRun& run) {
  return Reader(output, options, run).Read();
}

}  // namespace gpuferry::import

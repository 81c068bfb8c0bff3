#include "lib/analysis/import/nvbandwidth_results.h"

#include <algorithm>
#include <array>

#include "lib/analysis/import/pasted_text.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

namespace gpuferry::import {
namespace {

// The arrows in the peer tests' headings point the other way, so these follow the source: a write
// goes from the row's GPU to the column's, and a read from the column's to the row's.
enum class Shape { kAlone, kDuplex, kAllAtOnce, kPeerWrite, kPeerRead };

struct Test {
  std::string_view name;
  v1::Direction direction;
  Shape shape = Shape::kAlone;
};

// The tables for several GPUs have no place for an engine, so those tests' _sm forms are not here.
constexpr auto kTests = std::to_array<Test>({
    {"host_to_device_memcpy_ce", v1::DIRECTION_H2D},
    {"host_to_device_memcpy_sm", v1::DIRECTION_H2D},
    {"device_to_host_memcpy_ce", v1::DIRECTION_D2H},
    {"device_to_host_memcpy_sm", v1::DIRECTION_D2H},
    {"host_to_device_bidirectional_memcpy_ce", v1::DIRECTION_H2D, Shape::kDuplex},
    {"host_to_device_bidirectional_memcpy_sm", v1::DIRECTION_H2D, Shape::kDuplex},
    {"device_to_host_bidirectional_memcpy_ce", v1::DIRECTION_D2H, Shape::kDuplex},
    {"device_to_host_bidirectional_memcpy_sm", v1::DIRECTION_D2H, Shape::kDuplex},
    {"host_to_all_memcpy_ce", v1::DIRECTION_H2D, Shape::kAllAtOnce},
    {"all_to_host_memcpy_ce", v1::DIRECTION_D2H, Shape::kAllAtOnce},
    {"device_to_device_memcpy_write_ce", v1::DIRECTION_D2D, Shape::kPeerWrite},
    {"device_to_device_memcpy_read_ce", v1::DIRECTION_D2D, Shape::kPeerRead},
    {"device_local_copy", v1::DIRECTION_D2D},
    {"device_local_copy_sm", v1::DIRECTION_D2D},
});

constexpr std::string_view kBufferCode = "import_buffer_size";

bool IsBetweenGpus(const Test& test) {
  return test.shape == Shape::kPeerWrite || test.shape == Shape::kPeerRead;
}

v1::Measurement LabelOf(const Test& test, uint32_t row, uint32_t column, uint64_t bytes) {
  v1::Measurement label;
  label.set_gpu(test.shape == Shape::kPeerWrite ? row : column);
  label.set_direction(test.direction);
  label.set_duplex(test.shape == Shape::kDuplex);
  if (test.direction != v1::DIRECTION_D2D) label.set_memory(v1::MEMORY_PINNED);
  label.set_engine(test.name.ends_with("_sm") ? v1::ENGINE_KERNEL : v1::ENGINE_COPY);
  label.set_call(v1::CALL_ASYNC);
  label.set_clock(v1::CLOCK_DEVICE);
  label.set_bytes(bytes);
  if (test.shape == Shape::kAllAtOnce) label.set_all_at_once(true);
  if (IsBetweenGpus(test)) {
    label.set_peer_gpu(test.shape == Shape::kPeerWrite ? column : row);
    label.set_peer_access(true);
  }
  return label;
}

// Boost.Program_options takes any prefix of a long name, and short switches run together.
std::optional<std::string> BufferArgument(const std::vector<std::string>& arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& word = arguments[i];
    const std::string name = word.substr(0, word.find('='));
    const size_t letter = word.find_first_not_of("vsdmj", 1);
    size_t value = 0;
    if (name.starts_with("--b") && std::string_view("--bufferSize").starts_with(name)) {
      value = name.size() + 1;
    } else if (word.starts_with('-') && letter != std::string::npos && word[letter] == 'b') {
      value = letter + 1;
    } else {
      continue;
    }
    if (value < word.size()) return Clipped(word.substr(value));
    return i + 1 < arguments.size() ? Clipped(arguments[i + 1]) : "";
  }
  return std::nullopt;
}

}  // namespace

NvbandwidthResults::NvbandwidthResults(const ProgramOutput& output, const ImportOptions& options,
                                       ImportedRun& run)
    : options_(options),
      run_(run),
      origin_(run.StartOutput(output)),
      follows_arguments_(output.follows_arguments),
      buffer_argument_(output.command ? BufferArgument(output.command->arguments) : std::nullopt) {}

void NvbandwidthResults::SetVersion(std::string_view version) {
  const std::string_view minor = Between(version, "v0.").value_or("");
  minor_version_ = ParseDigits(minor.substr(0, minor.find_first_not_of("0123456789")));
}

bool NvbandwidthResults::IsOlderThan(uint64_t minor_version) const {
  return minor_version_ && *minor_version_ < minor_version;
}

bool NvbandwidthResults::TakeBufferNotice(std::string_view text) {
  const bool is_notice = Contains(text, "smaller than the default buffer size");
  small_buffer_ = small_buffer_ || is_notice;
  return is_notice;
}

bool NvbandwidthResults::Wants(const std::string& test) {
  if (std::ranges::count(kTests, test, &Test::name) > 0) return true;
  run_.findings().List(kImportLeftOut, "Left out, as gpuferry has no such case:", test);
  return false;
}

absl::Status NvbandwidthResults::Add(const std::string& test, const Matrix& matrix) {
  const Test& kind = *std::ranges::find(kTests, test, &Test::name);
  const size_t gpus = matrix.columns.size();
  if (gpus == 0 || gpus < origin_.gpus.size() ||
      matrix.rows.size() < (IsBetweenGpus(kind) ? gpus : 1))
    NoteUnfinished(test);
  if (tests_in_series_.contains(test)) tests_in_series_.clear();
  if (tests_in_series_.empty()) run_.StartSeries(matrix.line);
  tests_in_series_.insert(test);

  for (const Matrix::Row& row : matrix.rows) {
    if (row.cells.size() != gpus || (row.index > 0 && !IsBetweenGpus(kind)))
      return BadInput("line {}: row {} does not fit {}'s matrix of {}", row.line, row.index, test,
                      Counted(gpus, "column"));
  }
  std::optional<uint64_t> bytes;
  const size_t rows = matrix.rows.size();
  const bool is_read = kind.shape == Shape::kPeerRead;
  for (size_t i = 0; i < rows * gpus; ++i) {
    // Source by source, which is the order in which tables should show them.
    const Matrix::Row& row = matrix.rows[is_read ? i % rows : i / gpus];
    const size_t column = is_read ? i / rows : i % gpus;
    if (IsBetweenGpus(kind) && row.index == matrix.columns[column]) continue;
    if (row.cells[column] == "N/A") {
      run_.findings().List(kImportLeftOut, "Some GPUs have N/A in", test);
      continue;
    }
    const absl::StatusOr<double> figure = ParseFigure(row.cells[column]);
    RETURN_IF_ERROR(AtLine(row.line, figure.status()));
    if (!bytes) bytes = BufferBytes();
    RETURN_IF_ERROR(run_.Add({.label = LabelOf(kind, row.index, matrix.columns[column], *bytes),
                              .bytes_per_second = *figure * 1e9,
                              .is_peer_read = is_read}));
  }
  return absl::OkStatus();
}

void NvbandwidthResults::NoteUnfinished(const std::string& test) {
  run_.findings().List(kImportIncomplete, "Results are missing from", test);
}

void NvbandwidthResults::NoteWaived(const std::string& test) {
  run_.findings().List(kImportLeftOut, "nvbandwidth waived",
                       test.empty() ? "tests that it does not name" : test);
}

uint64_t NvbandwidthResults::BufferBytes() {
  ImportFindings& findings = run_.findings();
  const uint64_t typed =
      SaturatingMultiply(ParseDigits(buffer_argument_.value_or("")).value_or(0), kMiB);
  if (options_.buffer_bytes) {
    if (typed > 0 && typed != *options_.buffer_bytes)
      findings.Add({kBufferCode, v1::SEVERITY_WARNING},
                   fmt::format("--buffer-size replaced the {} of the command line in the text.",
                               FormatBytes(typed)));
    return *options_.buffer_bytes;
  }
  if (typed > 0) return typed;
  const uint64_t assumed = (IsOlderThan(7) ? 64 : 512) * kMiB;
  findings.Add(
      {kBufferCode, v1::SEVERITY_INFO, "If it ran with -b, pass that size as --buffer-size."},
      fmt::format("nvbandwidth does not print its buffer size, so {} default of {} was "
                  "assumed.",
                  minor_version_ ? "this version's" : "v0.8's", FormatBytes(assumed)));
  const FindingKind doubt = {kBufferCode, v1::SEVERITY_WARNING,
                             "Pass the size that it ran with as --buffer-size."};
  if (small_buffer_) findings.Add(doubt, "Its output says that the buffer was smaller.");
  if (buffer_argument_)
    findings.Add(doubt, fmt::format("Its command line has -b {}.", Quoted(*buffer_argument_)));
  if (follows_arguments_)
    findings.Add(doubt, "A run has no command line, so an earlier one may have set its size.");
  return assumed;
}

}  // namespace gpuferry::import

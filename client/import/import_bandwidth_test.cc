#include <absl/strings/numbers.h>

#include "client/import/import.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace gpuferry {
namespace {

constexpr uint64_t kLaterMegabyte = 1'024'000;

bool Holds(const std::string& line, std::string_view part) {
  return line.find(part) != std::string::npos;
}

class Reader {
 public:
  Reader(const ImportOptions& options, ImportedRun& imported)
      : options_(options), imported_(imported) {}

  absl::Status Read(const std::string& line) {
    if (Holds(line, "bandwidthTest-")) return ReadCsv(line);
    if (const auto number = Between(line, "Device ", ":");
        number && Holds(line, ":") && absl::SimpleAtoi(*number, &last_gpu_)) {
      gpu_ = last_gpu_;
      imported_.NameGpu(gpu_, Between(line.substr(line.find("Device ")), ":", "").value_or(""));
    }
    if (const auto count = Between(line, "Bandwidth, ", " Device")) {
      direction_ = Holds(line, "Host to Device")   ? v1::DIRECTION_H2D
                   : Holds(line, "Device to Host") ? v1::DIRECTION_D2H
                                                   : v1::DIRECTION_D2D;
      summed_ = *count != "1";
      // The oldest versions name the memory on this line, and default to pageable.
      memory_ = Holds(line, "Pinned") ? v1::MEMORY_PINNED : v1::MEMORY_PAGEABLE;
      in_table_ = false;
    }
    if (Holds(line, "PINNED Memory")) memory_ = v1::MEMORY_PINNED;
    if (Holds(line, "Write-Combined") && memory_ == v1::MEMORY_PINNED)
      memory_ = v1::MEMORY_WRITE_COMBINED;
    if (Holds(line, "Result = FAIL"))
      imported_.AddFinding("import_failed", "bandwidthTest ended with Result = FAIL.", "",
                           v1::SEVERITY_WARNING);
    if (const auto unit = Between(line, "Bandwidth(", ")")) {
      if (direction_ == v1::DIRECTION_UNSPECIFIED)
        return BadInput("this table has lost the heading that gives its direction");
      unit_ = *unit;
      in_table_ = true;
      return absl::OkStatus();
    }
    const std::vector<std::string> words = Split(line, ' ');
    if (!in_table_ || line.empty()) return absl::OkStatus();
    in_table_ = std::isdigit(static_cast<unsigned char>(line[0])) != 0;
    if (!in_table_) return absl::OkStatus();
    return words.size() == 2 ? Add(words[0], words[1])
                             : BadInput("{} is not a size and a rate", Quoted(line));
  }

 private:
  absl::Status ReadCsv(const std::string& line) {
    const std::string name = Between(line, "bandwidthTest-", ",").value_or("");
    direction_ = name.starts_with("H2D")   ? v1::DIRECTION_H2D
                 : name.starts_with("D2H") ? v1::DIRECTION_D2H
                                           : v1::DIRECTION_D2D;
    if (direction_ == v1::DIRECTION_D2D && !name.starts_with("D2D"))
      return absl::OkStatus();  // Not a result; perhaps a file name.
    memory_ = Holds(name, "WriteCombined") ? v1::MEMORY_WRITE_COMBINED
              : Holds(name, "Pinned")      ? v1::MEMORY_PINNED
                                           : v1::MEMORY_PAGEABLE;
    summed_ = !Between(line, "NumDevsUsed = ", "").value_or("1").starts_with('1');
    unit_ = Holds(line, "MB/s") ? "MB/s" : "GB/s";
    const auto size = Between(line, "Size = ", " bytes");
    const auto rate = Between(line, "Bandwidth = ", " " + unit_);
    return size && rate && Holds(line, " bytes")
               ? Add(*size, *rate)
               : BadInput("{} lacks its bandwidth or its size", Quoted(line));
  }

  absl::Status Add(const std::string& size, const std::string& figure) {
    uint64_t bytes = 0;
    if (!absl::SimpleAtoi(size, &bytes) || bytes == 0)
      return BadInput("{} is not a size in bytes", Quoted(size));
    ASSIGN_OR_RETURN(double rate, ParseFigure(figure));
    if (unit_ != "GB/s" && unit_ != "MB/s")
      return BadInput("the unit {} is not known", Quoted(unit_));
    const uint64_t megabyte = options_.megabyte.value_or(kLaterMegabyte);
    rate *= unit_ == "GB/s" ? 1e9 : static_cast<double>(megabyte);
    if (unit_ == "MB/s") {
      imported_.AddFinding(
          "import_megabyte",
          fmt::format("One MB/s was taken as {} bytes a second.", FormatCount(megabyte)),
          options_.megabyte
              ? ""
              : "The oldest versions mean 1,048,576; for those, pass --megabyte 1MiB.");
    }
    v1::Measurement label;
    label.set_direction(direction_);
    label.set_engine(v1::ENGINE_COPY);
    label.set_bytes(bytes);
    const bool blocking = memory_ == v1::MEMORY_PAGEABLE && direction_ != v1::DIRECTION_D2D;
    label.set_call(blocking ? v1::CALL_BLOCKING : v1::CALL_ASYNC);
    label.set_clock(blocking ? v1::CLOCK_HOST : v1::CLOCK_DEVICE);
    if (direction_ == v1::DIRECTION_D2D) {
      rate /= 2;
      imported_.AddFinding(
          "import_d2d",
          "bandwidthTest counts each device-to-device byte twice, so those rates were halved.", "");
    } else {
      label.set_memory(memory_);
    }
    if (summed_)
      return WithHint(
          BadInput(
              "this rate is a sum over several GPUs, which cannot be set against any one GPU's"),
          "import the output of --device=N");
    label.set_gpu(gpu_);
    imported_.Add(label, rate);
    return absl::OkStatus();
  }

  const ImportOptions& options_;
  ImportedRun& imported_;
  uint32_t gpu_ = 0;
  uint32_t last_gpu_ = 0;
  v1::Direction direction_ = v1::DIRECTION_UNSPECIFIED;
  v1::Memory memory_ = v1::MEMORY_PAGEABLE;
  std::string unit_;
  bool summed_ = false;
  bool in_table_ = false;
};

}  // namespace

absl::Status ImportBandwidthTest(const std::vector<std::string>& lines,
                                 const ImportOptions& options, ImportedRun& imported) {
  Reader reader(options, imported);
  for (size_t i = 0; i < lines.size(); ++i)
    RETURN_IF_ERROR(WithContext(fmt::format("line {}", i + 1), reader.Read(lines[i])));
  return absl::OkStatus();
}

}  // namespace gpuferry

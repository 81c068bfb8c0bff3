#include "lib/output/formats/bandwidth_test.h"

#include <algorithm>
#include <array>
#include <map>

namespace gpuferry::output {
namespace {

// IBM's autopilot takes "802" anywhere in the output for CUDA's error of that number, so a figure
// with those digits is rounded down to the nearest one without them, by under 0.13%.
std::string FormatWithout802(double value, int decimals) {
  std::string text = fmt::format("{:.{}f}", value, decimals);
  if (const size_t at = text.find("802"); at != std::string::npos) {
    text[at + 2] = '1';
    std::replace_if(
        text.begin() + static_cast<ptrdiff_t>(at) + 3, text.end(), [](char c) { return c != '.'; },
        '9');
  }
  return text;
}

// In GB/s, by size.
std::map<uint64_t, double> RatesOf(const std::vector<v1::Run>& runs, v1::Direction direction) {
  std::map<uint64_t, double> rates;
  for (const v1::Run& run : runs) {
    for (const v1::Measurement& m : run.measurements()) {
      if (m.direction() == direction)
        rates[m.bytes()] += m.bytes_per_second() / 1e9 * (direction == v1::DIRECTION_D2D ? 2 : 1);
    }
  }
  return rates;
}

std::string AsCsv(const import::BandwidthTestOptions& options, v1::Direction direction,
                  const std::map<uint64_t, double>& rates, size_t gpus) {
  std::string name = "D2D";
  if (direction != v1::DIRECTION_D2D) {
    name = fmt::format("{}-{}", direction == v1::DIRECTION_H2D ? "H2D" : "D2H",
                       options.pageable         ? "Paged"
                       : options.write_combined ? "Pinned-WriteCombined"
                                                : "Pinned");
  }
  std::string text;
  for (const auto& [size, rate] : rates) {
    text += fmt::format(
        "bandwidthTest-{}, Bandwidth = {} GB/s, Time = {} s, Size = {} bytes, NumDevsUsed = {}\n",
        name, FormatWithout802(rate, 1),
        FormatWithout802(static_cast<double>(size) / rate / 1e9, 5), size, gpus);
  }
  return text;
}

std::string AsTable(const import::BandwidthTestOptions& options, v1::Direction direction,
                    const std::map<uint64_t, double>& rates, size_t gpus) {
  std::string text = fmt::format(
      " {} to {} Bandwidth, {} Device(s)\n {} Memory Transfers\n{}   Transfer Size "
      "(Bytes)\tBandwidth(GB/s)\n",
      direction == v1::DIRECTION_H2D ? "Host" : "Device",
      direction == v1::DIRECTION_D2H ? "Host" : "Device", gpus,
      options.pageable ? "PAGEABLE" : "PINNED",
      options.write_combined ? " Write-Combined Memory Writes are Enabled" : "");
  for (const auto& [size, rate] : rates)
    text +=
        fmt::format("   {}\t\t\t{}{}\n", size, size < 10000 ? "\t" : "", FormatWithout802(rate, 1));
  return text + "\n";
}

}  // namespace

std::string BandwidthTestHelp() {
  return R"(Usage:  bandwidthTest [OPTION]...
gpuferry's replacement for NVIDIA's program of this name.

  --htod --dtoh --dtod          Directions to measure (all three)
  --memory=pinned|pageable      Host memory (pinned)
  --wc                          Make pinned memory write-combined
  --mode=quick|range|shmoo      One size, a range, or a sweep to 68 MB (quick)
  --start= --end= --increment=  The range, in bytes
  --device=N|all                Which GPU, or the sum over all (0)
  --cputiming                   Use the host's clock
  --csv                         One line a result
  --server ADDRESS              Measure through that daemon instead of a private one
)";
}

std::vector<v1::Device> ChooseGpus(const import::BandwidthTestOptions& options,
                                   const v1::Environment& host, std::string& announcement) {
  std::vector<v1::Device> gpus;
  std::ranges::copy_if(host.devices(), std::back_inserter(gpus),
                       [](const v1::Device& device) { return !device.has_problem(); });
  if (gpus.empty()) return gpus;
  size_t number = 0;
  if (options.all_devices) {
    announcement += "\n!!!!!Cumulative Bandwidth to be computed from all the devices !!!!!!\n\n";
  } else if (options.device < 0 || options.device >= static_cast<int>(gpus.size())) {
    announcement +=
        fmt::format("\n!!!!!Invalid GPU number {} given hence default gpu 0 will be used !!!!!\n",
                    options.device);
  } else {
    number = options.device;
  }
  if (!options.all_devices) gpus = {gpus[number]};
  announcement += "Running on...\n\n";
  for (const v1::Device& gpu : gpus)
    announcement += fmt::format(" Device {}: {}\n", number++, gpu.name());
  constexpr std::array kModes = {"Quick", "Range", "Shmoo"};
  announcement += fmt::format(" {} Mode\n\n", kModes.at(static_cast<size_t>(options.mode)));
  return gpus;
}

std::string BandwidthTestResults(const import::BandwidthTestOptions& options,
                                 const std::vector<v1::Run>& runs, size_t gpus) {
  std::string text;
  for (const v1::Direction direction : options.directions) {
    if (options.mode == import::BandwidthTestOptions::Mode::kShmoo)
      text += std::string(options.sizes.size() * gpus, '.') + "\n";
    text += (options.csv ? AsCsv : AsTable)(options, direction, RatesOf(runs, direction), gpus);
  }
  return text;
}

std::string BandwidthTestClosing(bool passed) {
  // Scripts count lines from the end, so the note keeps its place.
  return fmt::format("Result = {}\n\nNOTE: Measured by gpuferry, standing in for bandwidthTest.\n",
                     passed ? "PASS" : "FAIL");
}

}  // namespace gpuferry::output

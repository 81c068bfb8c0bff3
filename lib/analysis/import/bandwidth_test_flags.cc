#include <absl/strings/match.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "lib/analysis/import/bandwidth_test.h"
#include "lib/base/text.h"

namespace gpuferry::import {
namespace {

constexpr uint64_t kMostSizes = 10'000;

// The original's sweep: steps that widen at these sizes, and one step past the last.
std::vector<uint64_t> ShmooSizes() {
  constexpr std::array<std::pair<uint64_t, uint64_t>, 7> kSteps = {{{20'000, 1'000},
                                                                    {50'000, 2'000},
                                                                    {100'000, 10'000},
                                                                    {1'000'000, 100'000},
                                                                    {16'000'000, 1'000'000},
                                                                    {32'000'000, 2'000'000},
                                                                    {68'000'000, 4'000'000}}};
  std::vector<uint64_t> sizes;
  uint64_t size = 0;
  for (const auto& [limit, step] : kSteps) {
    while (size < limit) sizes.push_back(size += step);
  }
  return sizes;
}

absl::StatusOr<std::vector<uint64_t>> RangeSizes(const LooseFlags& flags) {
  for (const char* name : {"start", "end", "increment"}) {
    if (!flags.Has(name) || flags.Number(name) <= 0)
      return BadInput("range mode needs --{}=BYTES, in one word and above zero", name);
  }
  const auto first = static_cast<uint64_t>(flags.Number("start"));
  const auto last = static_cast<uint64_t>(flags.Number("end"));
  const auto step = static_cast<uint64_t>(flags.Number("increment"));
  if (first > last) return BadInput("--start is beyond --end");
  if ((last - first) / step >= kMostSizes)
    return BadInput("the range has more than {} sizes", kMostSizes);
  std::vector<uint64_t> sizes;
  for (uint64_t size = first; size <= last; size += step) sizes.push_back(size);
  return sizes;
}

std::string WithoutDashes(const std::string& word) {
  return word.substr(std::min(word.find_first_not_of('-'), word.size()));
}

}  // namespace

absl::StatusOr<BandwidthTestOptions> BandwidthTestOptions::Parse(
    const std::vector<std::string>& arguments) {
  const LooseFlags flags(arguments);
  BandwidthTestOptions options{.help = flags.Has("help"),
                               .csv = flags.Has("csv"),
                               .write_combined = flags.Has("wc"),
                               .cpu_timing = flags.Has("cputiming")};
  if (options.help) return options;
  const std::string memory = flags.Text("memory").value_or("pinned");
  if (memory != "pinned" && memory != "pageable")
    return BadInput("--memory is pinned or pageable, not {}", Quoted(memory));
  options.pageable = memory == "pageable";
  const std::string device = flags.Text("device").value_or("0");
  options.all_devices = device == "all";
  options.device = static_cast<int>(
      std::clamp<int64_t>(std::strtoll(device.c_str(), nullptr, 10), INT32_MIN, INT32_MAX));

  for (const auto& [name, direction] :
       {std::pair("htod", v1::DIRECTION_H2D), std::pair("dtoh", v1::DIRECTION_D2H),
        std::pair("dtod", v1::DIRECTION_D2D)}) {
    if (flags.Has(name) || !(flags.Has("htod") || flags.Has("dtoh") || flags.Has("dtod")))
      options.directions.push_back(direction);
  }
  const std::string mode = flags.Text("mode").value_or("quick");
  if (mode == "quick") {
    options.sizes = {32'000'000};
  } else if (mode == "shmoo") {
    options.mode = Mode::kShmoo;
    options.sizes = ShmooSizes();
  } else if (mode == "range") {
    options.mode = Mode::kRange;
    ASSIGN_OR_RETURN(options.sizes, RangeSizes(flags));
  } else {
    return BadInput("--mode is quick, range or shmoo, not {}", Quoted(mode));
  }
  return options;
}

std::vector<v1::RunSpec> BandwidthTestOptions::Specs(const std::vector<v1::Device>& gpus) const {
  std::vector<v1::RunSpec> specs;
  for (const v1::Direction direction : directions) {
    const bool blocking = pageable && direction != v1::DIRECTION_D2D;
    const v1::Call call = blocking ? v1::CALL_BLOCKING : v1::CALL_ASYNC;
    if (specs.empty() || specs.back().transfer().calls(0) != call) {
      v1::RunSpec& spec = specs.emplace_back();
      for (const v1::Device& gpu : gpus) spec.add_gpus(std::to_string(gpu.index()));
      spec.set_when_busy(v1::WHEN_BUSY_RUN);  // As the original does.
      if (sizes.size() > 1) {
        spec.mutable_sampling()->set_min_samples(6);
        spec.mutable_sampling()->set_case_seconds(0);
      }
      v1::TransferSpec& transfer = *spec.mutable_transfer();
      transfer.mutable_sizes()->Add(sizes.begin(), sizes.end());
      transfer.add_memories(blocking         ? v1::MEMORY_PAGEABLE
                            : write_combined ? v1::MEMORY_WRITE_COMBINED
                                             : v1::MEMORY_PINNED);
      transfer.add_calls(call);
      transfer.set_clock(blocking || cpu_timing ? v1::CLOCK_HOST : v1::CLOCK_DEVICE);
    }
    specs.back().mutable_transfer()->add_directions(direction);
  }
  return specs;
}

bool LooseFlags::Has(const std::string& name) const {
  return std::ranges::any_of(arguments_, [&](const std::string& word) {
    return absl::EqualsIgnoreCase(WithoutDashes(word.substr(0, word.find('='))), name);
  });
}

std::optional<std::string> LooseFlags::Text(const std::string& name) const {
  const std::optional<Match> match = LastStartingWith(name);
  if (!match) return std::nullopt;
  if (!match->rest.empty()) return match->rest.substr(1);
  return match->position + 1 < arguments_.size() ? arguments_[match->position + 1] : "";
}

int64_t LooseFlags::Number(const std::string& name) const {
  const std::optional<Match> match = LastStartingWith(name);
  if (!match) return 0;
  return std::strtoll(match->rest.substr(match->rest.starts_with('=') ? 1 : 0).c_str(), nullptr,
                      10);
}

std::optional<LooseFlags::Match> LooseFlags::LastStartingWith(const std::string& name) const {
  for (size_t i = arguments_.size(); i > 0; --i) {
    const std::string word = WithoutDashes(arguments_[i - 1]);
    if (absl::StartsWithIgnoreCase(word, name)) return Match{i - 1, word.substr(name.size())};
  }
  return std::nullopt;
}

}  // namespace gpuferry::import

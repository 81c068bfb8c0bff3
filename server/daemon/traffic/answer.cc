// A reading in words: a sentence for each state that some GPU is in.
#include <fmt/format.h>

#include <set>

#include "lib/base/units.h"
#include "lib/model/gpu_list.h"
#include "server/daemon/traffic/reading.h"

namespace gpuferry {
namespace {

// From here on, copies may cost a program time although its link is not full.
constexpr double kNotableShare = 0.25;

// The GPUs that are in one state.
struct GpusInState {
  std::set<uint32_t> numbers;
  // The one with the largest share.
  const v1::GpuTraffic* fullest = nullptr;

  void Add(const v1::GpuTraffic& gpu) {
    numbers.insert(gpu.gpu());
    if (fullest == nullptr || gpu.share() > fullest->share()) fullest = &gpu;
  }
  std::string Names() const { return GpusInWords(numbers); }
  const char* Choose(const char* one, const char* several) const {
    return numbers.size() == 1 ? one : several;
  }
  // "The link of GPU 0 is", or "The links of GPUs 0-3 are".
  std::string Links(const char* one, const char* several) const {
    return fmt::format("The {} of {} {}", Choose("link", "links"), Names(), Choose(one, several));
  }
  // "up to 48.0 GB/s to the GPU".
  std::string Rate() const {
    const double h2d = fullest->h2d_bytes_per_second();
    const double d2h = fullest->d2h_bytes_per_second();
    if (std::min(h2d, d2h) > std::max(h2d, d2h) / 2)
      return fmt::format("{}{} to the GPU and {} back", Choose("", "up to "), FormatRate(h2d),
                         FormatNumber(d2h / 1e9));
    return fmt::format("{}{} {} the GPU", Choose("", "up to "), FormatRate(std::max(h2d, d2h)),
                       h2d >= d2h ? "to" : "from");
  }
  // "97% of its ceiling".
  std::string Share() const {
    return fmt::format(
        "{:.0f}% of {}", 100 * fullest->share(),
        fullest->ceiling_basis() == v1::CEILING_BASIS_CHECK ? "its ceiling" : "its raw rate");
  }
};

std::string NarrowInWords(const v1::GpuTraffic& gpu) {
  return fmt::format(
      "GPU {}'s link is narrower than it should be: {} under load, instead of {}. Run 'gpuferry "
      "check' when it is idle.",
      gpu.gpu(), DescribeLink(gpu.link()), DescribeLink(gpu.usual_link()));
}

std::string UplinkInWords(const v1::FullUplink& uplink) {
  return fmt::format("{} fill the {} uplink that they share, with {} in all{}",
                     GpusInWords({uplink.gpus().begin(), uplink.gpus().end()}),
                     DescribeLink(uplink.link()), FormatRate(uplink.bytes_per_second()),
                     uplink.may_be_peer_copies()
                         ? ", unless they are copying to each other."
                         : ". GPUs on different switches would not compete.");
}

// Copies into fresh pages can take all of a program's time at a few percent of the ceiling.
bool MayWaitForCopies(const v1::GpuTraffic& gpu) {
  constexpr double kLeastShare = 0.01;
  return gpu.share() >= (IsMostlyIdle(gpu) ? kLeastShare : kNotableShare);
}

std::string NotFullInWords(const GpusInState& gpus) {
  if (!MayWaitForCopies(*gpus.fullest))
    return fmt::format("The link is not the limit for {}: {}, {}.", gpus.Names(), gpus.Rate(),
                       gpus.Share());
  return fmt::format(
      "{} not full: {}, {}. 'gpuferry diagnose' tells whether kernels wait for those copies.",
      gpus.Links("is", "are"), gpus.Rate(), gpus.Share());
}

std::string StateInWords(v1::TrafficState state, const GpusInState& gpus) {
  const std::string names = gpus.Names();
  switch (state) {
    case v1::TRAFFIC_STATE_FULL:
      return fmt::format("{} full: {}, {}.", gpus.Links("is", "are"), gpus.Rate(), gpus.Share());
    case v1::TRAFFIC_STATE_PAGEABLE_RATE:
      return fmt::format(
          "{} {} mostly idle while traffic sits at the rate of pageable copies: {}, {}. If the "
          "program's copies are pageable, "
          "try 'gpuferry accelerate'.",
          names, gpus.Choose("is", "are"), gpus.Rate(), gpus.Share());
    case v1::TRAFFIC_STATE_CEILING_UNKNOWN:
      return fmt::format(
          "{} {}, and no check has measured the ceiling. Run 'gpuferry check' after the job.",
          gpus.Links("carries", "carry"), gpus.Rate());
    case v1::TRAFFIC_STATE_NOT_FULL:
      return NotFullInWords(gpus);
    case v1::TRAFFIC_STATE_NO_COUNTERS:
      return fmt::format("The traffic of {} is unknown: NVML has no PCIe counters for the {} here.",
                         names, gpus.fullest->name());
    case v1::TRAFFIC_STATE_NO_ANSWER:
      return fmt::format("The traffic of {} is unknown: NVML is missing, or gives no reading.",
                         names);
    case v1::TRAFFIC_STATE_UNREACHABLE:
      return fmt::format("The daemon cannot reach {}; see 'gpuferry devices'.", names);
    case v1::TRAFFIC_STATE_IDLE:
      return fmt::format("{} {} idle.", names, gpus.Choose("is", "are"));
    default:
      return "";
  }
}

// Busy GPUs that look as if they had room, and may be filling an uplink that cannot be seen.
std::set<uint32_t> BehindHiddenUplinks(const v1::Traffic& reading, const v1::Environment& host) {
  std::set<uint32_t> numbers;
  for (const v1::GpuTraffic& gpu : reading.gpus()) {
    const auto device = std::ranges::find(host.devices(), gpu.gpu(), &v1::Device::index);
    if (gpu.state() > v1::TRAFFIC_STATE_FULL && gpu.share() >= kNotableShare &&
        device != host.devices().end() && device->path_visibility() != v1::PATH_VISIBILITY_COMPLETE)
      numbers.insert(gpu.gpu());
  }
  return numbers;
}

}  // namespace

std::vector<std::string> AnswerTo(const v1::Traffic& reading, const v1::Environment& host) {
  std::vector<std::string> answer;
  std::map<v1::TrafficState, GpusInState> states;
  for (const v1::GpuTraffic& gpu : reading.gpus()) {
    if (gpu.state() == v1::TRAFFIC_STATE_NARROW) answer.push_back(NarrowInWords(gpu));
    if (gpu.state() > v1::TRAFFIC_STATE_UPLINK_FULL) states[gpu.state()].Add(gpu);
  }
  std::ranges::transform(reading.full_uplinks(), std::back_inserter(answer), UplinkInWords);
  for (const auto& [state, gpus] : states) answer.push_back(StateInWords(state, gpus));
  if (const std::set<uint32_t> hidden = BehindHiddenUplinks(reading, host); hidden.size() > 1) {
    answer.push_back(fmt::format(
        "{} may fill an uplink that this machine hides; 'gpuferry run topology' finds those.",
        GpusInWords(hidden)));
  }
  return answer;
}

}  // namespace gpuferry

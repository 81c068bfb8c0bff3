#include "server/machine/host/cpu_load.h"

#include <absl/strings/numbers.h>

#include <algorithm>

#include "lib/base/text.h"

namespace gpuferry {
namespace {

constexpr uint64_t kFewestTicks = 5;

uint64_t Field(const std::vector<std::string>& fields, size_t index) {
  uint64_t value = 0;
  return index < fields.size() && absl::SimpleAtoi(fields[index], &value) ? value : 0;
}

}  // namespace

CpuTimes ReadCpuTimes(const SystemFiles& files) {
  CpuTimes times;
  const std::string host = files.Read("/proc/stat");
  // user, nice, system, idle, iowait, irq, softirq and steal.
  const std::vector<std::string> states = Split(ValueOf(host, "cpu "), ' ');
  for (size_t state = 0; state < 8; ++state) times.total += Field(states, state);
  times.busy = times.total - Field(states, 3) - Field(states, 4);
  for (size_t at = 0; (at = host.find("\ncpu", at)) != std::string::npos; ++at) ++times.cpus;

  // After the command's name, which may hold spaces, utime and stime are the 12th and 13th fields.
  const std::string self = files.Read("/proc/self/stat");
  const std::vector<std::string> fields = Split(Trim(self.substr(self.rfind(')') + 1)), ' ');
  times.own = Field(fields, 11) + Field(fields, 12);
  return times;
}

std::optional<double> CpusBusyElsewhere(const CpuTimes& start, const CpuTimes& end) {
  if (end.cpus == 0 || end.total < start.total + kFewestTicks * end.cpus) return std::nullopt;
  const auto since = [&](uint64_t CpuTimes::*ticks) {
    return static_cast<double>(end.*ticks) - static_cast<double>(start.*ticks);
  };
  const double share = (since(&CpuTimes::busy) - since(&CpuTimes::own)) / since(&CpuTimes::total);
  return std::clamp(share, 0.0, 1.0) * end.cpus;
}

}  // namespace gpuferry

#include "server/machine/host/host_facts.h"

#include <absl/strings/numbers.h>
#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>
#include <vector>

#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

namespace gpuferry {
namespace {

// The number that starts `text`. Nothing for "max", "-1" or no text.
std::optional<uint64_t> Number(const std::string& text) {
  uint64_t value = 0;
  if (!absl::SimpleAtoi(Split(text, ' ')[0], &value)) return std::nullopt;
  return value;
}

// This process's cgroup and its ancestors, any of which can set a limit, for versions 1 and 2.
std::vector<std::string> CgroupFolders(const SystemFiles& files, const std::string& controller) {
  std::vector<std::string> folders;
  for (const std::string& line : Split(files.Read("/proc/self/cgroup"), '\n')) {
    const std::vector<std::string> fields = Split(line, ':');
    if (fields.size() < 3) continue;
    if (!fields[1].empty() && std::ranges::count(Split(fields[1], ','), controller) == 0) continue;
    const std::string mount =
        std::string("/sys/fs/cgroup") + (fields[1].empty() ? "" : "/" + controller);
    for (std::string path =
             line.substr(line.find('/') == std::string::npos ? line.size() : line.find('/'));
         !path.empty(); path.erase(path.rfind('/'))) {
      folders.push_back(mount + path);
    }
    folders.push_back(mount);
  }
  return folders;
}

void ApplyMemoryLimits(const SystemFiles& files, HostFacts& facts) {
  for (const std::string& folder : CgroupFolders(files, "memory")) {
    for (const char* file : {"/memory.max", "/memory.high", "/memory.limit_in_bytes"}) {
      const std::optional<uint64_t> limit = Number(files.Read(folder + file));
      if (!limit || *limit >= facts.memory_bytes) continue;
      facts.memory_bytes = *limit;
      facts.memory_set_by_cgroup = true;
      // The page cache can be reclaimed, so only anonymous memory counts as used.
      const std::string use = files.Read(folder + "/memory.stat");
      const uint64_t used = Number(ValueOf(use, "anon ") + ValueOf(use, "total_rss ")).value_or(0);
      facts.available_bytes = std::min(facts.available_bytes, *limit - std::min(used, *limit));
    }
  }
}

void ApplyCpuLimits(const SystemFiles& files, HostFacts& facts) {
  for (const std::string& folder : CgroupFolders(files, "cpu")) {
    std::vector<std::string> share = Split(files.Read(folder + "/cpu.max"), ' ');
    if (share.size() != 2)
      share = {files.Read(folder + "/cpu.cfs_quota_us"), files.Read(folder + "/cpu.cfs_period_us")};
    const std::optional<uint64_t> quota = Number(share[0]);
    const uint64_t period = Number(share[1]).value_or(0);
    if (!quota || period == 0) continue;
    facts.threads = static_cast<uint32_t>(std::clamp<uint64_t>(*quota / period, 1, facts.threads));
  }
}

uint64_t Field(const std::vector<std::string>& fields, size_t index) {
  return index < fields.size() ? Number(fields[index]).value_or(0) : 0;
}

}  // namespace

std::vector<int> AllowedCpus() {
  cpu_set_t set;
  std::vector<int> cpus;
  if (sched_getaffinity(0, sizeof set, &set) != 0) return cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

HostFacts ReadHostFacts(const std::string& root) {
  HostFacts facts;
  if (utsname system{}; uname(&system) == 0) {
    facts.name = CleanUtf8(system.nodename);
    facts.kernel = CleanUtf8(system.release);
  }
  // Only the first processor's entry: reading them all is slow on a large host.
  if (const auto info = OpenFile(root + "/proc/cpuinfo", 0); info.ok()) {
    for (auto line = ReadLine(info->get(), 1); line.ok() && !line->empty();
         line = ReadLine(info->get(), 1)) {
      if (line->starts_with("model name")) facts.cpu = CleanUtf8(ValueOf(*line, "model name"));
      if (line->starts_with("flags"))
        facts.virtual_machine = std::ranges::count(Split(*line, ' '), "hypervisor") > 0;
    }
  }
  ReadHostLimits(*FilesUnder(root), facts);
  return facts;
}

void ReadHostLimits(const SystemFiles& files, HostFacts& facts) {
  const std::string memory = files.Read("/proc/meminfo");
  facts.memory_bytes = Number(ValueOf(memory, "MemTotal")).value_or(0) * kKiB;
  facts.available_bytes =
      Number(ValueOf(memory, "MemAvailable")).value_or(facts.memory_bytes / kKiB) * kKiB;
  facts.threads = static_cast<uint32_t>(std::max<size_t>(1, AllowedCpus().size()));
  ApplyMemoryLimits(files, facts);
  ApplyCpuLimits(files, facts);
}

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
  constexpr uint64_t kFewestTicks = 5;
  if (end.cpus == 0 || end.total < start.total + kFewestTicks * end.cpus) return std::nullopt;
  const auto since = [&](uint64_t CpuTimes::*ticks) {
    return static_cast<double>(end.*ticks) - static_cast<double>(start.*ticks);
  };
  const double share = (since(&CpuTimes::busy) - since(&CpuTimes::own)) / since(&CpuTimes::total);
  return std::clamp(share, 0.0, 1.0) * end.cpus;
}

}  // namespace gpuferry

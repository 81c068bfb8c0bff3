#include "preload/accelerator/cpu_share.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <climits>
#include <cstdlib>

namespace gpuferry::accelerator {
namespace {

// Empty if it cannot be read. An ifstream would add to the start of every process.
std::string Contents(const std::string& path) {
  std::array<char, 8192> text{};
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return "";
  const ssize_t length = read(fd, text.data(), text.size());
  close(fd);
  return {text.data(), static_cast<size_t>(std::max<ssize_t>(length, 0))};
}

unsigned Clamped(long number) {
  return static_cast<unsigned>(std::clamp<long>(number, 0, INT_MAX));
}

// The number that the variable starts with, as in Slurm's "8(x2)", or else 0.
unsigned CountIn(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? 0 : Clamped(std::strtol(value, nullptr, 10));
}

// From a quota and its period. "max" and -1 mean that there is none.
unsigned CpusOfQuota(const std::string& text) {
  char* rest = nullptr;
  const long quota = std::strtol(text.c_str(), &rest, 10);
  const long period = std::strtol(rest, nullptr, 10);
  return quota > 0 && period > 0 ? Clamped(quota / period) : UINT_MAX;
}

// The cgroup on the line of /proc/self/cgroup that has one of these markers.
std::string CgroupAfter(const std::string& lines, std::initializer_list<const char*> markers) {
  for (const char* marker : markers) {
    const size_t line = lines.find(marker);
    if (line == std::string::npos) continue;
    const size_t path = lines.find('/', line);
    if (path != std::string::npos) return lines.substr(path, lines.find('\n', path) - path);
  }
  return "";
}

// The tightest of its cgroup's and those above, in cgroup v1 or v2.
unsigned QuotaCpus(const std::string& root) {
  std::string cgroup = CgroupAfter("\n" + Contents(root + "/proc/self/cgroup"),
                                   {":cpu,", ":cpu:", ",cpu:", "\n0::"});
  for (unsigned cpus = UINT_MAX;; cgroup.erase(cgroup.rfind('/'))) {
    const std::string v1 = std::string(root).append("/sys/fs/cgroup/cpu").append(cgroup);
    const std::string v2 = std::string(root).append("/sys/fs/cgroup").append(cgroup);
    cpus = std::min(
        {cpus, CpusOfQuota(Contents(v2 + "/cpu.max")),
         CpusOfQuota(Contents(v1 + "/cpu.cfs_quota_us") + Contents(v1 + "/cpu.cfs_period_us"))});
    if (cgroup.empty()) return cpus;
  }
}

cpu_set_t ParseCpuList(const std::string& list) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  for (const char* next = list.c_str(); std::isdigit(*next) != 0;) {
    char* end = nullptr;
    const unsigned long first = std::strtoul(next, &end, 10);
    const unsigned long last = *end == '-' ? std::strtoul(end + 1, &end, 10) : first;
    for (unsigned long cpu = first; cpu <= last && cpu < CPU_SETSIZE; ++cpu) CPU_SET(cpu, &cpus);
    next = *end == ',' ? end + 1 : end;
  }
  return cpus;
}

struct Job {
  unsigned cpus;
  unsigned ranks;
};

// What the ranks on this machine share.
Job JobOf(const std::string& root, unsigned allowed, unsigned gpus) {
  if (const unsigned ranks = CountIn("LOCAL_WORLD_SIZE")) return {allowed, ranks};
  for (const char* variable : {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS",
                               "MV2_COMM_WORLD_LOCAL_SIZE", "SLURM_STEP_TASKS_PER_NODE"}) {
    const unsigned ranks = CountIn(variable);
    if (ranks == 0) continue;
    // Unlike torchrun, these may have bound each rank to its share already.
    if (const unsigned cpus = CountIn("SLURM_CPUS_ON_NODE")) return {cpus, ranks};
    const cpu_set_t online = ParseCpuList(Contents(root + "/sys/devices/system/cpu/online"));
    return {std::max<unsigned>(allowed, CPU_COUNT(&online)), ranks};
  }
  // Servers start a process for each GPU, and do not say so.
  return {allowed, std::max(gpus, 1U)};
}

}  // namespace

unsigned CpuShare(const std::string& root, unsigned allowed, unsigned gpus) {
  const Job job = JobOf(root, allowed, gpus);
  return std::max(std::min(allowed, std::min(job.cpus, QuotaCpus(root)) / job.ranks), 1U);
}

cpu_set_t LocalCpus(const std::string& root, std::string bus_id, const cpu_set_t& allowed) {
  for (char& c : bus_id) c = static_cast<char>(std::tolower(c));
  cpu_set_t local =
      ParseCpuList(Contents(root + "/sys/bus/pci/devices/" + bus_id + "/local_cpulist"));
  CPU_AND(&local, &local, &allowed);
  return CPU_COUNT(&local) > 0 ? local : allowed;
}

}  // namespace gpuferry::accelerator

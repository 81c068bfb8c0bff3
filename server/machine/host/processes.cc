#include "server/machine/host/processes.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include <algorithm>

#include "lib/base/text.h"

namespace gpuferry {
namespace {

// A program that sets its own title puts its arguments in the first entry too, after a space.
std::string ProgramOf(const std::string& command_line) {
  constexpr size_t kLongestName = 64;
  const std::string path =
      command_line.substr(0, command_line.find_first_of(std::string_view("\0 \t\n", 4)));
  return CleanUtf8(path.substr(path.rfind('/') + 1, kLongestName));
}

// Slurm puts a job's steps in job_ID/step_N, and can leave out that "job_".
std::optional<std::string> SlurmJobOf(const std::vector<std::string>& cgroups) {
  const auto is_slurms = [](const std::string& name) { return absl::StrContains(name, "slurm"); };
  const auto step = std::find_if(std::ranges::find_if(cgroups, is_slurms), cgroups.end(),
                                 [](const std::string& name) { return name.starts_with("step_"); });
  if (step == cgroups.end() || step == cgroups.begin()) return std::nullopt;
  return CleanUtf8(std::string(absl::StripPrefix(*std::prev(step), "job_")));
}

// The kubelet names a pod's cgroup podUID, or under systemd kubepods-CLASS-podUID.slice with
// underscores for the UID's dashes. Its folder of logs is NAMESPACE_NAME_UID.
std::optional<std::string> PodOf(const std::vector<std::string>& cgroups,
                                 const SystemFiles& files) {
  constexpr size_t kShortestUid = 32;
  for (const std::string& cgroup : cgroups) {
    const std::string name(absl::StripSuffix(cgroup, ".slice"));
    const size_t mark = name.rfind("pod");
    std::string uid(mark == std::string::npos ? "" : name.substr(mark + 3));
    std::ranges::replace(uid, '_', '-');
    if (uid.size() < kShortestUid ||
        uid.find_first_not_of("0123456789abcdef-") != std::string::npos)
      continue;
    for (const std::string& folder : files.List("/var/log/pods")) {
      const std::vector<std::string> parts = Split(folder, '_');
      if (parts.size() == 3 && parts[2] == uid) return CleanUtf8(parts[0] + "/" + parts[1]);
    }
    return uid;
  }
  return std::nullopt;
}

}  // namespace

bool SeesEveryProcess(const SystemFiles& files) {
  return files.ReadLink("/proc/self/ns/pid") == "pid:[4026531836]";  // Linux fixes this number.
}

std::optional<uint32_t> UserOfProcess(const SystemFiles& files, uint32_t pid) {
  const std::string users = ValueOf(files.Read(fmt::format("/proc/{}/status", pid)), "Uid");
  uint32_t user = 0;
  return absl::SimpleAtoi(Split(users, '\t')[0], &user) ? std::optional(user) : std::nullopt;
}

v1::GpuProcess DescribeProcess(const SystemFiles& files, uint32_t pid) {
  const auto read = [&](const char* file) {
    return files.Read(fmt::format("/proc/{}/{}", pid, file));
  };
  v1::GpuProcess process;
  process.set_pid(pid);
  // In a container, NVML's number may be the host's, and here belong to quite another process.
  if (!SeesEveryProcess(files) && !absl::StrContains(read("maps"), "/dev/nvidia")) return process;
  if (const auto user = UserOfProcess(files, pid)) process.set_user(std::to_string(*user));
  if (std::string program = ProgramOf(read("cmdline")); !program.empty())
    process.set_program(std::move(program));
  const std::vector<std::string> cgroups = absl::StrSplit(read("cgroup"), absl::ByAnyChar("/\n"));
  if (const auto job = SlurmJobOf(cgroups)) process.set_slurm_job(*job);
  if (const auto pod = PodOf(cgroups, files)) process.set_pod(*pod);
  return process;
}

}  // namespace gpuferry

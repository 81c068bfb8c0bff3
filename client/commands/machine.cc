#include "client/commands/commands.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/connect/certificates.h"
#include "lib/connect/ssh.h"
#include "lib/model/errors.h"

namespace gpuferry {
namespace {

absl::StatusOr<int> ListDevices(const Context& context) {
  ASSIGN_OR_RETURN(const std::unique_ptr<connect::Connection> daemon,
                   context.Connect(connect::ConnectPurpose::kDescribe));
  const v1::ListDevicesResponse& devices = daemon->devices();
  context.Show(output::OutputOf(devices));
  RETURN_IF_ERROR(ProblemOf(devices));
  return kExitFine;
}

struct SetupRequest {
  Address host;
  std::string package;
};

absl::StatusOr<Address> ParseSshHost(const std::string& text) {
  return Address::Parse(text.starts_with("ssh://") ? text : "ssh://" + text);
}

absl::StatusOr<std::string> Install(const connect::ConnectOptions& options,
                                    const std::string& package) {
  if (!package.empty()) return connect::InstallOverSsh(options, package);
  ASSIGN_OR_RETURN(const Temporary own, connect::PackOwnInstallation());
  absl::StatusOr<std::string> program = connect::InstallOverSsh(options, own.path());
  if (!absl::IsFailedPrecondition(program.status())) return program;
  return WithHint(
      program.status(),
      "a build from source or a .deb needs this machine's libraries; name a wheel or a tarball");
}

absl::StatusOr<int> SetUpHost(Context context, const SetupRequest& request) {
  context.connect.server = request.host;
  context.connect.local = false;
  ASSIGN_OR_RETURN(context.connect.remote_program, Install(context.connect, request.package));
  const bool shadowed = context.connect.remote_program != connect::ConnectOptions().remote_program;
  if (shadowed) PrintLine("warning", "another program called gpuferry comes first on that host");
  fputs(fmt::format("Installed in ~/.local on that host. Next: gpuferry --server {}{} check\n\n",
                    request.host.ToString(),
                    shadowed ? " --remote-program '" + context.connect.remote_program + "'" : "")
            .c_str(),
        stderr);
  return ListDevices(context);
}

struct CredentialsRequest {
  std::string folder;
  std::vector<std::string> names;
  double seconds = 825 * 86400.0;
};

absl::StatusOr<int> MakeCredentials(const CredentialsRequest& request) {
  if (request.seconds < 86400 || request.seconds > 3650 * 86400.0)
    return BadInput("--valid-for: it must be from 1d to 3650d");
  const absl::StatusOr<connect::ServerNames> written = connect::WriteCredentials(
      request.folder, request.names, static_cast<int>(request.seconds / 86400));
  if (!written.ok()) return AsBadInput(written.status());
  const auto& [names, dropped] = *written;
  Print(fmt::format("The certificate in {} is for {}.\n", Printable(request.folder),
                    ListInWords(names)));
  if (!dropped.empty()) {
    Print(fmt::format("It is no longer for {}: --name replaces the list.\n",
                      Printable(ListInWords(dropped))));
  }
  Print(fmt::format(R"(
On the GPU host:
  gpuferryd --listen 0.0.0.0:7461 --tls-cert {0}/server.pem --tls-key {0}/server.key \
    --token-file {0}/token --read-only-token-file {0}/read-only-token

On a client, with copies of ca.pem and a token:
  gpuferry --server {1} --tls-ca ca.pem --token-file token devices

Keep ca.key private. To renew, run this command again; a running daemon picks that up.
)",
                    Printable(request.folder), names[0]));
  return kExitFine;
}

}  // namespace

std::vector<Command> MachineCommands(const Context& context) {
  const auto request = std::make_shared<CredentialsRequest>();
  const Setter add_names = [request](const std::string& text) {
    for (const std::string& name : Split(text, ',')) request->names.push_back(name);
    return absl::OkStatus();
  };
  const auto setup = std::make_shared<SetupRequest>();
  return {
      {.name = "devices",
       .summary = "List the GPUs.",
       .action = [&context] { return ListDevices(context); }},
      {.name = "setup",
       .summary = "Install gpuferry on an ssh host, with no root or compiler there.",
       .examples = "Examples:\n  gpuferry setup me@gpu1\n  gpuferry setup me@gpu1 "
                   "gpuferry-*-manylinux*.whl",
       .flags = {{"host", "HOST", "[USER@]HOST[:PORT], as ssh knows it",
                  Into(setup->host, ParseSshHost), true},
                 {"package", "FILE", "A Linux wheel or a tarball (this installation)",
                  Into(setup->package)}},
       .action = [&context, setup] { return SetUpHost(context, *setup); }},
      {.name = "credentials",
       .summary = "Make or renew the certificates and tokens for direct access.",
       .examples = "Example:\n  gpuferry credentials secrets --name gpu1.example.com,10.0.0.5",
       .flags = {{"folder", "DIR", "Where to put them", Into(request->folder), true},
                 {"--name", "LIST",
                  "The names and addresses that clients will use (the certificate's present ones, "
                  "or this host's name)",
                  add_names},
                 {"--valid-for", "TIME", "How long the certificates last (825d)",
                  Into(request->seconds, ParseSeconds)}},
       .action = [request] { return MakeCredentials(*request); }},
      {.name = "bridge",
       .summary = "What --server ssh://HOST runs on the far side.",
       .action = [&context]() -> absl::StatusOr<int> {
         RETURN_IF_ERROR(connect::RunBridge(context.connect));
         return kExitFine;
       }},
  };
}

}  // namespace gpuferry

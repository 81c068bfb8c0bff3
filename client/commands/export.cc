// export: the measurements of any runs as one table.
#include <algorithm>
#include <filesystem>
#include <map>

#include "client/commands/commands.h"
#include "lib/base/files.h"
#include "lib/base/output_file.h"
#include "lib/base/text.h"
#include "lib/output/formats/tidy_table.h"
#include "lib/saved/saved_runs.h"

namespace gpuferry {
namespace {

namespace fs = std::filesystem;

struct ExportRequest {
  std::vector<std::string> inputs;
  std::string output = "-";
};

// What is kept in memory of one run.
struct Entry {
  std::string file;
  // In protobuf's wire format, a fifth of the size of its JSON.
  std::string run;
  std::pair<std::string, std::string> id_and_origin;
  std::string target;
  // Of two copies of a run, the one that knows more has the greater.
  std::tuple<uint64_t, bool, bool> knowledge;
  size_t rows = 0;
};

// Reads every input, since the header needs all the labels and an error must come before any row.
class Inputs {
 public:
  explicit Inputs(const Context& context) : source_(context) {}

  absl::Status Read(const std::vector<std::string>& inputs) {
    std::vector<std::string> files;
    std::vector<size_t> places_of_files;
    for (const std::string& input : inputs) {
      std::error_code error;
      if (input == "-" || !fs::exists(input, error)) {
        ASSIGN_OR_RETURN(const v1::Run run, source_.Load(input));
        Take(run, entries_.emplace_back(Entry{.file = input == "-" ? input : ""}));
        continue;
      }
      ASSIGN_OR_RETURN(const std::vector<std::string> found, saved::SavedRunFiles({input}));
      for (const std::string& file : found) {
        files.push_back(file);
        places_of_files.push_back(entries_.size());
        entries_.push_back({.file = file});
      }
    }
    return saved::ForEachSavedRun(
        files, [&](size_t i, const v1::Run& run) { Take(run, entries_[places_of_files[i]]); });
  }

  const std::vector<Entry>& entries() const { return entries_; }
  const std::set<std::string>& label_keys() const { return label_keys_; }

 private:
  void Take(const v1::Run& run, Entry& entry) {
    entry.run = run.SerializeAsString();
    // An imported run's id comes from its figures, which two hosts can share.
    std::error_code error;
    entry.id_and_origin = {run.id(), run.has_imported_from()
                                         ? fs::weakly_canonical(entry.file, error).string()
                                         : run.environment().host()};
    entry.target = run.target();
    entry.knowledge = {run.last_sequence(), run.has_missed_call(), run.has_target()};
    entry.rows = run.measurements_size();
    const std::lock_guard guard(mutex_);
    for (const auto* labels : {&run.spec().labels(), &run.environment().labels()}) {
      for (const auto& [key, value] : *labels) label_keys_.insert(key);
    }
  }

  RunSource source_;
  std::vector<Entry> entries_;
  std::mutex mutex_;
  std::set<std::string> label_keys_;
};

// Each run once, where it first came. A copy without a target is the same run as one with a target.
std::vector<const Entry*> Distinct(const std::vector<Entry>& entries) {
  std::vector<const Entry*> distinct;
  std::map<std::pair<std::string, std::string>, std::map<std::string, size_t>> seen;
  for (const Entry& entry : entries) {
    std::map<std::string, size_t>& by_target = seen[entry.id_and_origin];
    if (auto unnamed = by_target.extract("")) by_target[entry.target] = unnamed.mapped();
    const auto known = entry.target.empty() ? by_target.begin() : by_target.find(entry.target);
    if (known == by_target.end()) {
      by_target[entry.target] = distinct.size();
      distinct.push_back(&entry);
    } else if (entry.knowledge > distinct[known->second]->knowledge) {
      distinct[known->second] = &entry;
    }
  }
  return distinct;
}

// A host that could not be measured would otherwise drop out of the table unnoticed.
void WarnOfRunsWithoutRows(const std::vector<const Entry*>& runs) {
  constexpr size_t kMostNamed = 5;
  std::vector<std::string> names;
  for (const Entry* run : runs) {
    if (run->rows == 0)
      names.push_back(Quoted(run->file.empty() ? run->id_and_origin.first : run->file));
  }
  if (names.empty()) return;
  PrintLine("warning", fmt::format("no rows for {} that measured nothing: {}",
                                   Counted(names.size(), "run"), SomeInWords(names, kMostNamed)));
}

absl::Status WriteTable(const output::TidyTable& table, const std::vector<const Entry*>& runs,
                        const std::function<absl::Status(const std::string&)>& write) {
  RETURN_IF_ERROR(write(table.Start()));
  for (const Entry* entry : runs) {
    v1::Run run;
    if (!run.ParseFromString(entry->run))
      return absl::InternalError("a run could not be read back");
    RETURN_IF_ERROR(write(table.Rows(run, entry->file, entry == runs.front())));
  }
  return write(table.End());
}

absl::StatusOr<output::TidyTable::Syntax> SyntaxOf(const output::Format& format,
                                                   const fs::path& output) {
  const bool chosen = &format != &output::DefaultFormat();
  const std::string ending = chosen ? fmt::format(".{}", format.name) : output.extension().string();
  if (ending == ".jsonl") return output::TidyTable::Syntax::kJsonLines;
  if (ending == ".json") return output::TidyTable::Syntax::kJson;
  if (ending == ".csv" || !chosen) return output::TidyTable::Syntax::kCsv;
  return BadInput("export writes csv, json or jsonl, and not {}", format.name);
}

absl::StatusOr<int> RunExport(const Context& context, const ExportRequest& request) {
  ASSIGN_OR_RETURN(const output::TidyTable::Syntax syntax,
                   SyntaxOf(*context.format, request.output));
  RETURN_IF_ERROR(context.CheckOutputs({request.output}, RunSource::FilesOf(request.inputs)));
  Inputs inputs(context);
  RETURN_IF_ERROR(inputs.Read(request.inputs));
  std::vector<const Entry*> runs = Distinct(inputs.entries());
  WarnOfRunsWithoutRows(runs);
  std::erase_if(runs, [](const Entry* run) { return run->rows == 0; });
  const output::TidyTable table(syntax, inputs.label_keys());

  if (request.output == "-") {
    RETURN_IF_ERROR(WriteTable(table, runs, [](const std::string& text) {
      Print(text);
      return absl::OkStatus();
    }));
    return kExitFine;
  }
  const absl::Status status = WriteOutput(request.output, [&](int fd) {
    return WriteTable(table, runs, [fd](const std::string& text) { return WriteAll(fd, text); });
  });
  if (!status.ok()) return AsBadInput(status);
  fputs(fmt::format("wrote {}\n", Printable(request.output)).c_str(), stderr);
  return kExitFine;
}

}  // namespace

std::vector<Command> ExportCommands(const Context& context) {
  const auto request = std::make_shared<ExportRequest>();
  return {{.name = "export",
           .summary = "Write the measurements of any runs as one CSV table, for pandas or R.",
           .examples =
               "Examples:\n  gpuferry export before/ after/ -o fleet.csv\n  gpuferry export "
               "last old.json --format jsonl",
           .flags = {{"inputs", "RUN|DIR", "Ids, saved files or folders of them",
                      Append(request->inputs), true, true},
                     {"-o,--output", "FILE", "The file to write (standard output)",
                      Into(request->output)}},
           .action = [&context, request] { return RunExport(context, *request); }}};
}

}  // namespace gpuferry

#include "lib/output/formats/tidy_table.h"

#include <fmt/format.h>
#include <google/protobuf/wrappers.pb.h>

#include <algorithm>
#include <map>
#include <optional>

#include "lib/base/text.h"
#include "lib/model/cases.h"
#include "lib/model/checks.h"
#include "lib/model/json.h"
#include "lib/model/links.h"
#include "lib/model/names.h"
#include "lib/model/run.h"
#include "lib/model/times.h"
#include "lib/output/formats/format.h"

namespace gpuferry::output {
namespace {

using google::protobuf::FieldDescriptor;

void AppendJsonString(const std::string& text, std::string& json) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(text, is_plain)) {
    ((json += '"') += text) += '"';
    return;
  }
  google::protobuf::StringValue value;
  value.set_value(CleanUtf8(text));
  json += Trim(ToJson(value, JsonLayout::kOneLine));
}

std::string TimeOf(const v1::Run& run) {
  if (run.has_end_time()) return FormatRfc3339(run.end_time());
  if (run.has_start_time()) return FormatRfc3339(run.start_time());
  return run.has_create_time() ? FormatRfc3339(run.create_time()) : "";
}

const v1::Device& DeviceOf(const v1::Run& run, const v1::Measurement& m) {
  for (const v1::Device& device : run.environment().devices()) {
    if (m.has_gpu() && device.index() == m.gpu()) return device;
  }
  return v1::Device::default_instance();
}

// A check that found wrong data may have no finding that says so, but it has a record.
v1::Finding JudgementOf(const v1::Run& run, const v1::Measurement& m) {
  const v1::Finding* finding = m.has_gpu() ? VerdictOn(run, m.gpu()) : nullptr;
  if (finding != nullptr) return *finding;
  v1::Finding derived;
  if (!m.has_gpu() || !run.spec().has_check()) return derived;
  for (const v1::CheckRecord& record : CheckRecordsOf(run)) {
    if (record.environment().devices(0).index() == m.gpu())
      SetVerdict(record.verdict(), record.likely_cause(), derived);
  }
  return derived;
}

}  // namespace

// Part of a row, with a comma before each cell. An empty value is absent.
class TidyTable::Cells {
 public:
  enum Kind { kCsvNames, kCsvValues, kJsonMembers };

  explicit Cells(Kind kind) : kind_(kind) {}
  explicit Cells(Syntax syntax) : kind_(syntax == Syntax::kCsv ? kCsvValues : kJsonMembers) {}

  const std::string& text() const { return text_; }

  void Text(const std::string& name, const std::string& value) {
    if (!Begin(name, value)) return;
    if (kind_ == kCsvValues) text_ += CsvCell(value);
    if (kind_ == kJsonMembers) AppendJsonString(value, text_);
  }

  // A number, true or false.
  void Literal(const std::string& name, const std::string& value) {
    if (Begin(name, value)) text_ += value;
  }

  void Switch(const std::string& name, bool on) { Literal(name, on ? "true" : "false"); }

  void Link(const std::string& prefix, const v1::Link& link) {
    for (const char* field : {"generation", "width"})
      Literal(prefix + field, FieldText(link, field));
  }

 private:
  // Whether the value is to follow.
  bool Begin(const std::string& name, const std::string& value) {
    text_ += ',';
    if (kind_ == kCsvNames) text_ += CsvCell(name);
    if (kind_ == kJsonMembers) {
      AppendJsonString(name, text_);
      text_ += value.empty() ? ":null" : ":";
    }
    return kind_ != kCsvNames && !value.empty();
  }

  const Kind kind_;
  std::string text_;
};

TidyTable::TidyTable(Syntax syntax, const std::set<std::string>& label_keys)
    : syntax_(syntax), label_keys_(label_keys) {
  const google::protobuf::Descriptor& type = *v1::Measurement::descriptor();
  for (const std::string& name : SingleFields(type)) {
    const auto kind = type.FindFieldByName(name)->cpp_type();
    fields_.push_back(
        {name, kind == FieldDescriptor::CPPTYPE_ENUM || kind == FieldDescriptor::CPPTYPE_STRING});
  }
}

void TidyTable::AddMeasurement(const v1::Measurement& measurement, Cells& cells) const {
  for (const auto& [name, is_text] : fields_) {
    const std::string value = FieldText(measurement, name);
    is_text ? cells.Text(name, value) : cells.Literal(name, value);
  }
}

void TidyTable::AddContext(const v1::Run& run, const std::string& file,
                           const v1::Measurement& measurement, Cells& cells) const {
  const v1::Environment& host = run.environment();
  const v1::Device& gpu = DeviceOf(run, measurement);
  const v1::Finding judgement = JudgementOf(run, measurement);
  cells.Text("gpu_name", gpu.name());
  cells.Text("driver_version", host.driver_version());
  cells.Text("time", TimeOf(run));
  cells.Text("verdict", FieldText(judgement, "verdict"));
  cells.Text("cause", FieldText(judgement, "likely_cause"));
  cells.Link("link_", gpu.link());
  cells.Link("narrowest_", NarrowestLink(gpu));
  cells.Text("pci_bus_id", gpu.pci_bus_id());
  cells.Text("host_name", host.host());
  cells.Text("cpu", host.cpu());
  cells.Text("os_kernel", host.kernel());
  cells.Text("recipe", run.spec().recipe());
  cells.Text("run_state", NameOf(run.state()));
  cells.Text("run_verdict", FieldText(run, "verdict"));
  cells.Switch("stale", run.has_missed_call());
  cells.Text("imported_from", run.imported_from());
  cells.Text("file", file);
  for (const std::string& key : label_keys_)
    cells.Text("label_" + key, LabelOf(run, key).value_or(""));
}

std::string TidyTable::Start() const {
  if (syntax_ != Syntax::kCsv) return syntax_ == Syntax::kJson ? "[" : "";
  Cells names(Cells::kCsvNames);
  for (const auto& [name, value] : LeadingColumnsOf({})) names.Text(name, value);
  AddMeasurement({}, names);
  names.Switch("replaced", false);
  AddContext({}, "", {}, names);
  return names.text().substr(1) + '\n';
}

std::string TidyTable::Rows(const v1::Run& run, const std::string& file, bool first) const {
  Cells leading(syntax_);
  for (const auto& [name, value] : LeadingColumnsOf(run))
    name == "simulated" ? leading.Literal(name, value) : leading.Text(name, value);
  const std::vector<const v1::Measurement*> kept = FinalMeasurements(run.measurements());
  auto next_kept = kept.begin();
  std::map<std::optional<uint32_t>, Cells> contexts;
  std::string rows;
  for (const v1::Measurement& m : run.measurements()) {
    const auto [context, is_new] =
        contexts.try_emplace(m.has_gpu() ? std::optional(m.gpu()) : std::nullopt, syntax_);
    if (is_new) AddContext(run, file, m, context->second);
    const bool replaced = next_kept == kept.end() || *next_kept != &m;
    if (!replaced) ++next_kept;
    Cells own(syntax_);
    AddMeasurement(m, own);
    own.Switch("replaced", replaced);

    if (syntax_ == Syntax::kJson) rows += first && rows.empty() ? "\n" : ",\n";
    if (syntax_ != Syntax::kCsv) rows += '{';
    rows.append(leading.text(), 1).append(own.text()).append(context->second.text());
    if (syntax_ != Syntax::kCsv) rows += '}';
    if (syntax_ != Syntax::kJson) rows += '\n';
  }
  return rows;
}

std::string TidyTable::End() const { return syntax_ == Syntax::kJson ? "\n]\n" : ""; }

}  // namespace gpuferry::output

#include "client/commands/spec_flags.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <map>

#include "client/commands/experiment_flags.h"
#include "lib/analysis/trace/diagnosis.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/labels.h"
#include "lib/model/names.h"
#include "lib/model/recipes.h"
#include "lib/model/run.h"
#include "lib/model/spec_file.h"

namespace gpuferry {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// The flags that every experiment takes.
constexpr std::array kRunFlags = std::to_array<FieldFlag>({
    {v1::RunSpec::kGpusFieldNumber,
     {"--gpu", ValueKind::kList, "GPUs by nvidia-smi's number or by UUID, or all"}},
    {v1::RunSpec::kWhenBusyFieldNumber,
     {"--when-busy", ValueKind::kName, "If another process has the GPU: wait, skip, run or yield"}},
    {v1::RunSpec::kTimeoutSecondsFieldNumber,
     {"--timeout", ValueKind::kTime, "Stop the run after this long"}},
    {v1::RunSpec::kLabelsFieldNumber,
     {"--label", ValueKind::kLabel, "A note to store with the run; repeatable"}},
});
constexpr std::array kSamplingFlags = std::to_array<FieldFlag>({
    {v1::Sampling::kPrecisionFieldNumber,
     {"--precision", ValueKind::kNumber, "Sample until the median is known this well (1%)"}},
    {v1::Sampling::kMinSamplesFieldNumber,
     {"--min-samples", ValueKind::kCount, "The fewest samples of a case"}},
    {v1::Sampling::kCaseSecondsFieldNumber,
     {"--case-time", ValueKind::kTime,
      "Stop sampling a case after this long, however precise it is"}},
});

std::string ValueNameOf(const SpecFlag& flag) {
  static const std::map<ValueKind, std::string> kNames = {
      {ValueKind::kList, "LIST"},      {ValueKind::kName, "NAME"},     {ValueKind::kSizes, "SIZES"},
      {ValueKind::kSize, "SIZE"},      {ValueKind::kCounts, "COUNTS"}, {ValueKind::kCount, "N"},
      {ValueKind::kNumber, "NUMBER"},  {ValueKind::kTime, "TIME"},     {ValueKind::kTimes, "TIMES"},
      {ValueKind::kRate, "RATE"},      {ValueKind::kPath, "PATH"},     {ValueKind::kTrace, "FILE"},
      {ValueKind::kLabel, "KEY=VALUE"}};
  return flag.implied_value.empty() ? kNames.at(flag.kind) : "";
}

std::string HelpHint(v1::Experiment experiment) {
  return fmt::format("see 'gpuferry run {} --help'", NameOf(experiment));
}

const FieldFlag* Find(std::span<const FieldFlag> flags, std::string_view name) {
  const auto found =
      std::ranges::find(flags, name, [](const FieldFlag& each) { return each.flag.name; });
  return found == flags.end() ? nullptr : &*found;
}

absl::Status SetWholeNumbers(const SpecFlag& flag, const std::string& text,
                             const FieldDescriptor* field, Message& message) {
  const auto& set = *message.GetReflection();
  ASSIGN_OR_RETURN(const std::vector<uint64_t> values,
                   flag.kind == ValueKind::kSize || flag.kind == ValueKind::kSizes
                       ? ParseByteList(text)
                       : ParseCountList(text));
  if (values.size() > 1 && !field->is_repeated())
    return BadInput("here it takes one value, not {}", values.size());
  for (const uint64_t value : values) {
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_UINT64) {
      field->is_repeated() ? set.AddUInt64(&message, field, value)
                           : set.SetUInt64(&message, field, value);
      continue;
    }
    if (value > UINT32_MAX) return BadInput("{} is too large", value);
    field->is_repeated() ? set.AddUInt32(&message, field, static_cast<uint32_t>(value))
                         : set.SetUInt32(&message, field, static_cast<uint32_t>(value));
  }
  return absl::OkStatus();
}

// An unknown name is answered with those that the flag's help lists, since one type can serve
// several experiments.
absl::StatusOr<int> ParseChoice(const SpecFlag& flag, const google::protobuf::EnumDescriptor& type,
                                const std::string& text) {
  if (const absl::StatusOr<int> value = ParseName(type, text); value.ok()) return *value;
  std::vector<std::string> names = absl::StrSplit(std::string(flag.help), absl::ByAnyChar(" ,:"));
  std::erase_if(names, [&](const std::string& word) { return !ParseName(type, word).ok(); });
  return BadInput("{} is not one of {}", Quoted(text), ListInWords(names, "or"));
}

absl::Status SetField(const SpecFlag& flag, const std::string& text, const FieldDescriptor* field,
                      Message& message) {
  const auto& set = *message.GetReflection();
  const std::vector<std::string> items =
      field->is_repeated() ? Split(text, ',') : std::vector{text};
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_ENUM:
      for (const std::string& item : items) {
        ASSIGN_OR_RETURN(const int value, ParseChoice(flag, *field->enum_type(), item));
        field->is_repeated() ? set.AddEnumValue(&message, field, value)
                             : set.SetEnumValue(&message, field, value);
      }
      return absl::OkStatus();
    case FieldDescriptor::CPPTYPE_STRING:
      if (CleanUtf8(text) != text) return BadInput("{} is not valid UTF-8", Quoted(text));
      for (const std::string& item : items)
        field->is_repeated() ? set.AddString(&message, field, item)
                             : set.SetString(&message, field, item);
      return absl::OkStatus();
    case FieldDescriptor::CPPTYPE_BOOL:
      set.SetBool(&message, field, text == "true");
      return absl::OkStatus();
    case FieldDescriptor::CPPTYPE_DOUBLE:
      for (const std::string& item : items) {
        ASSIGN_OR_RETURN(const double value, flag.kind == ValueKind::kNumber ? ParseNumber(item)
                                             : flag.kind == ValueKind::kRate ? ParseRate(item)
                                                                             : ParseSeconds(item));
        field->is_repeated() ? set.AddDouble(&message, field, value)
                             : set.SetDouble(&message, field, value);
      }
      return absl::OkStatus();
    default:
      return SetWholeNumbers(flag, text, field, message);
  }
}

// A flag, and the field that it sets in one spec.
struct Binding {
  const SpecFlag* flag;
  Message* message;
  const FieldDescriptor* field;
  // As errors name it.
  std::string path;
  // The field that takes several values, if that is another.
  const FieldDescriptor* list = nullptr;
};

std::vector<Binding> BindingsIn(v1::RunSpec& spec, v1::Experiment experiment) {
  std::vector<Binding> bindings;
  const auto bind = [&](std::span<const FieldFlag> flags, Message& message,
                        const std::string& prefix) {
    for (const FieldFlag& each : flags) {
      const FieldDescriptor* field = message.GetDescriptor()->FindFieldByNumber(each.field);
      const FieldDescriptor* list = message.GetDescriptor()->FindFieldByNumber(each.list_field);
      bindings.push_back({&each.flag, &message, field, prefix + std::string(field->name()), list});
      if (list != nullptr)
        bindings.push_back({&each.flag, &message, list, prefix + std::string(list->name())});
    }
  };
  bind(kRunFlags, spec, "");
  bind(kSamplingFlags, *spec.mutable_sampling(), "sampling.");
  bind(CommandLineOf(experiment).flags, MutableExperimentSpec(experiment, spec),
       absl::StrReplaceAll(NameOf(experiment), {{"-", "_"}}) + ".");
  return bindings;
}

// The framework comes with the profile, unless its own flag says otherwise.
absl::Status SetProfile(const std::string& path, v1::ReplaySpec& spec) {
  ASSIGN_OR_RETURN(const trace::Diagnosis diagnosis, trace::DiagnoseFile(path, spec));
  spec = diagnosis.replay;
  return absl::OkStatus();
}

// Sets the flag's field in `changes`. A switch that is turned off also clears it in `base`.
absl::Status Apply(std::string_view name, const std::string& text, v1::Experiment experiment,
                   v1::RunSpec& base, v1::RunSpec& changes) {
  const std::vector<Binding> bindings = BindingsIn(changes, experiment);
  const auto bound =
      std::ranges::find(bindings, name, [](const Binding& each) { return each.flag->name; });
  if (bound == bindings.end()) {
    return WithHint(BadInput("the {} experiment does not take it", NameOf(experiment)),
                    HelpHint(experiment));
  }
  const SpecFlag& flag = *bound->flag;
  if (flag.kind == ValueKind::kLabel) return AddLabel(text, *changes.mutable_labels());
  if (flag.kind == ValueKind::kTrace) return SetProfile(text, *changes.mutable_replay());
  // A size such as 2048x2048 can only be a shape.
  const bool is_size = flag.kind == ValueKind::kSizes || name == "--elements";
  if (is_size && Find(CommandLineOf(experiment).flags, "--shape") != nullptr &&
      text.find('x') != std::string::npos)
    return Apply("--shape", text, experiment, base, changes);
  if (bound->list != nullptr) {
    for (const FieldDescriptor* field : {bound->field, bound->list})
      bound->message->GetReflection()->ClearField(bound->message, field);
    ASSIGN_OR_RETURN(const std::vector<uint64_t> values, ParseCountList(text));
    if (values.size() > 1) return SetField(flag, text, bound->list, *bound->message);
  }
  if (flag.implied_value.empty()) return SetField(flag, text, bound->field, *bound->message);

  ASSIGN_OR_RETURN(const bool on, ParseSwitch(text));
  if (on) return SetField(flag, std::string(flag.implied_value), bound->field, *bound->message);
  for (Message* message : {bound->message, &MutableExperimentSpec(experiment, base)})
    message->GetReflection()->ClearField(message, bound->field);
  return absl::OkStatus();
}

std::vector<v1::Experiment> Experiments() {
  std::vector<v1::Experiment> all;
  for (int number = 1; v1::Experiment_IsValid(number); ++number)
    all.push_back(static_cast<v1::Experiment>(number));
  return all;
}

std::vector<std::string> ExperimentNames() {
  std::vector<std::string> names;
  for (const v1::Experiment each : Experiments()) names.push_back(NameOf(each));
  return names;
}

// For help alone, so it has no setter.
Flag Described(const SpecFlag& flag) {
  return {std::string(flag.name), ValueNameOf(flag),
          std::string(flag.help) + (flag.required ? " (required)" : "")};
}

}  // namespace

std::vector<Flag> SpecFlags::For(v1::Experiment experiment, std::string_view reserved) {
  reserved_ = reserved;
  const bool any = experiment == v1::EXPERIMENT_UNSPECIFIED;
  std::vector<Flag> flags;
  if (any) {
    flags = {{"what", "WHAT", "An experiment or a recipe", Into(what_)},
             {"--spec", "FILE", "A spec in JSON, or a saved run to repeat; - reads standard input",
              Into(file_)}};
  } else {
    what_ = NameOf(experiment);
  }
  const auto add = [&](std::span<const FieldFlag> targets) {
    for (const FieldFlag& target : targets) {
      const std::string_view name = target.flag.name;
      if (name == reserved || std::ranges::count(flags, name, &Flag::name) > 0) continue;
      flags.emplace_back(Described(target.flag)).set = [this, name](const std::string& text) {
        given_.emplace_back(name, text);
        return absl::OkStatus();
      };
    }
  };
  for (const v1::Experiment each : Experiments()) {
    if (any || each == experiment) add(CommandLineOf(each).flags);
  }
  add(kRunFlags);
  add(kSamplingFlags);
  return flags;
}

void SpecFlags::AddTopics(Command& command) const {
  command.groups = {{"Experiments", ExperimentNames()}, {"Recipes"}};
  for (const Recipe& recipe : Recipes()) command.groups.back().names.emplace_back(recipe.name);
  command.topics = [this] { return Topics(); };
}

std::vector<Command> SpecFlags::Topics() const {
  std::vector<Command> topics;
  const auto add = [&](std::string name, std::string_view summary,
                       v1::Experiment experiment) -> Command& {
    Command& topic = topics.emplace_back(Command{std::move(name), std::string(summary)});
    for (const FieldFlag& each : CommandLineOf(experiment).flags) {
      if (each.flag.name != reserved_) topic.flags.push_back(Described(each.flag));
    }
    return topic;
  };
  for (const v1::Experiment each : Experiments()) {
    const ExperimentCommandLine line = CommandLineOf(each);
    Command& topic = add(NameOf(each), line.summary, each);
    if (reserved_.empty()) topic.examples = line.examples;
  }
  for (const Recipe& recipe : Recipes())
    add(std::string(recipe.name), recipe.question, ExperimentOf(recipe.make()));
  return topics;
}

absl::StatusOr<v1::RunSpec> SpecFlags::Base() const {
  if (what_.empty() == file_.empty())
    return WithHint(BadInput("name either an experiment or a recipe, or give --spec FILE"),
                    "see 'gpuferry run --help' and 'gpuferry recipes'");
  if (!file_.empty()) return ReadSpecFile(file_);
  v1::RunSpec spec;
  if (const auto experiment = ParseName<v1::Experiment>(what_); experiment.ok()) {
    MutableExperimentSpec(*experiment, spec);
    return spec;
  }
  std::vector<std::string> names = ExperimentNames();
  for (const Recipe& recipe : Recipes()) names.emplace_back(recipe.name);
  if (std::ranges::count(names, what_) == 0)
    return BadInput("{} is not one of {}", Quoted(what_), ListInWords(names, "or"));
  spec.set_recipe(what_);
  return spec;
}

absl::StatusOr<v1::RunSpec> SpecFlags::Build() const {
  ASSIGN_OR_RETURN(v1::RunSpec spec, Base());
  ASSIGN_OR_RETURN(const v1::RunSpec expanded, ExpandRecipe(spec));
  if (ExperimentOf(expanded) == v1::EXPERIMENT_UNSPECIFIED)
    return BadInput("{} names neither an experiment nor a recipe", Quoted(file_));
  v1::RunSpec changes;
  for (const auto& [name, text] : given_)
    RETURN_IF_ERROR(WithContext(name, Apply(name, text, ExperimentOf(expanded), spec, changes)));
  if (changes.sampling().ByteSizeLong() == 0) changes.clear_sampling();
  Overlay(changes, spec);
  return ExpandRecipe(spec);
}

bool SpecFlags::WasGiven(std::string_view flag) const {
  return std::ranges::any_of(given_, [&](const auto& each) { return each.first == flag; });
}

absl::Status SpecFlags::CheckComplete(const v1::RunSpec& spec) const {
  v1::RunSpec copy = spec;
  std::vector<std::string> missing;
  std::string hint = HelpHint(ExperimentOf(spec));
  const std::vector<Binding> bindings = BindingsIn(copy, ExperimentOf(spec));
  for (const Binding& each : bindings) {
    if (!each.flag->required || each.message->GetReflection()->HasField(*each.message, each.field))
      continue;
    std::string_view name = each.flag->name;
    for (const Binding& other : bindings) {
      if (name != reserved_ || other.field != each.field || other.flag == each.flag) continue;
      name = other.flag->name;
      hint = fmt::format("this command has another use for {}, so give {}", reserved_, name);
    }
    missing.push_back(fmt::format("{} {}{}", name, ValueNameOf(*each.flag),
                                  file_.empty() ? "" : " (" + each.path + " in the spec)"));
  }
  if (missing.empty()) return absl::OkStatus();
  return WithHint(BadInput("{} needs {}", NameOf(ExperimentOf(spec)), ListInWords(missing)), hint);
}

std::string SpecFlags::InTermsOfFlags(const std::string& refusal, const v1::RunSpec& spec) const {
  v1::RunSpec copy = spec;
  std::string reworded;
  for (const Binding& each : BindingsIn(copy, ExperimentOf(spec))) {
    // Two flags can set one field.
    if (refusal.starts_with(each.path + ": ") && each.flag->name != reserved_ &&
        (WasGiven(each.flag->name) || (file_.empty() && reworded.empty())))
      reworded = std::string(each.flag->name) + refusal.substr(each.path.size());
  }
  return reworded.empty() ? refusal : reworded;
}

}  // namespace gpuferry

#include <cmath>

#include "lib/analysis/compare/compare.h"
#include "lib/analysis/health/health.h"
#include "lib/base/units.h"
#include "lib/model/causes.h"
#include "lib/model/checks.h"
#include "lib/model/links.h"

namespace gpuferry::health {
namespace {

void AddRateChange(const std::string& what, double before, double after, v1::BadSpell& spell) {
  if (after <= 0 || std::abs(after / before - 1) < compare::kDefaultThreshold) return;
  v1::Difference& change = *spell.add_changes();
  change.set_what(what);
  change.set_before(FormatRate(before));
  change.set_after(FormatRate(after));
}

v1::BadSpell BeginSpell(const v1::CheckRecord& good, const Evidence& evidence) {
  v1::BadSpell spell;
  *spell.mutable_start_time() = evidence.time;
  if (!evidence.run_id.empty()) spell.set_run_id(evidence.run_id);
  if (evidence.kind == Evidence::kNarrowLink && HasFigures(good)) {
    v1::Difference& change = *spell.add_changes();
    change.set_what("link");
    change.set_before(DescribeLink(NarrowestLink(good.environment().devices(0))));
    change.set_after(DescribeLink(evidence.link));
  }
  if (evidence.check == nullptr) return spell;
  const v1::CheckRecord& bad = *evidence.check;
  if (bad.has_bad_since_time()) *spell.mutable_start_time() = bad.bad_since_time();
  if (bad.usual().has_slower_since_time())
    *spell.mutable_slower_since_time() = bad.usual().slower_since_time();
  if (!HasFigures(good)) return spell;
  AddRateChange("h2d", good.h2d_bytes_per_second(), bad.h2d_bytes_per_second(), spell);
  AddRateChange("d2h", good.d2h_bytes_per_second(), bad.d2h_bytes_per_second(), spell);
  for (const v1::Difference& change : compare::Differences(good.environment(), bad.environment())) {
    // The simulator's settings are long, and no real host has them.
    if (change.what() != "simulation") *spell.add_changes() = change;
  }
  return spell;
}

void SetState(v1::Fitness fitness, const Evidence& evidence, GpuRecord& record) {
  v1::GpuHealth before = std::exchange(*record.mutable_health(), {});
  v1::GpuHealth& health = *record.mutable_health();
  health.set_fitness(fitness);
  if (before.has_cleared()) health.mutable_cleared()->Swap(before.mutable_cleared());
  if (before.has_spell()) health.mutable_spell()->Swap(before.mutable_spell());
  if (!evidence.run_id.empty()) {
    health.set_run_id(evidence.run_id);
    *health.mutable_check_time() = evidence.time;
  }
  if (evidence.cause != v1::CAUSE_UNSPECIFIED) health.set_cause(evidence.cause);
  if (evidence.check != nullptr && evidence.check->has_suspect_setting())
    health.set_suspect_setting(evidence.check->suspect_setting());

  health.set_needs_action(health.has_cause() &&
                          (fitness != v1::FITNESS_FIT || SummaryOf(health.cause()).blames_node));
  if (health.needs_action()) {
    if (!before.needs_action()) *health.mutable_spell() = BeginSpell(record.last_good(), evidence);
    health.mutable_spell()->set_cause(health.cause());
  } else if (before.needs_action()) {
    *health.mutable_spell()->mutable_end_time() = evidence.time;
  }
}

// Whether a check that only warns still shows that a fault is over. A card that was measured is not
// missing, and one that can never do better than that warning must be able to recover.
bool EndsFault(v1::Cause warning, const GpuRecord& record) {
  const v1::Cause fault = record.health().cause();
  const bool did_not_finish =
      fault == v1::CAUSE_GPU_ERROR || fault == v1::CAUSE_HANG || fault == v1::CAUSE_WORKER_CRASH;
  return record.last_measured().verdict() != v1::VERDICT_FAIL &&
         (fault == v1::CAUSE_GPU_MISSING || (did_not_finish && !SummaryOf(warning).blames_node));
}

void Remember(const v1::CheckRecord& check, GpuRecord& record) {
  *record.mutable_last_check() = check;
  if (!IsEvidence(check)) return;
  *record.mutable_last_measured() = check;
  // A loss can begin some checks before any is sure of it, and the change behind it is at its
  // start.
  if (!record.health().needs_action() && !check.usual().low()) *record.mutable_last_good() = check;
}

}  // namespace

GpuRecord Advance(GpuRecord record, const Evidence& evidence) {
  const v1::GpuHealth& health = record.health();
  const bool unfit = health.fitness() == v1::FITNESS_UNFIT;
  const bool failed = unfit || health.suspect();
  // Wrong data is usually too rare to show twice, so no check can tell that it has stopped.
  const bool wrong_data = unfit && health.cause() == v1::CAUSE_WRONG_DATA;
  switch (evidence.kind) {
    case Evidence::kPass:
      if (!wrong_data) SetState(v1::FITNESS_FIT, evidence, record);
      break;
    case Evidence::kWarning:
      if (!failed || EndsFault(evidence.cause, record)) SetState(v1::FITNESS_FIT, evidence, record);
      break;
    case Evidence::kInconclusive:
      break;
    case Evidence::kDoubt:
      if (!failed) SetState(v1::FITNESS_UNKNOWN, evidence, record);
      break;
    case Evidence::kNarrowLink:
      if (health.needs_action()) break;
      SetState(v1::FITNESS_UNKNOWN, evidence, record);
      *record.mutable_health()->mutable_narrow_link() = evidence.link;
      break;
    case Evidence::kFailure:
      if (wrong_data) break;
      SetState(failed ? v1::FITNESS_UNFIT : v1::FITNESS_UNKNOWN, evidence, record);
      record.mutable_health()->set_suspect(!failed);
      break;
    case Evidence::kWrongData:
      SetState(v1::FITNESS_UNFIT, evidence, record);
      break;
    case Evidence::kLoss:
      if (health.fitness() != v1::FITNESS_FIT) break;
      record.mutable_health()->set_fitness(v1::FITNESS_UNKNOWN);
      record.mutable_health()->clear_check_time();
      break;
    case Evidence::kClearing:
      SetState(v1::FITNESS_UNKNOWN, evidence, record);
      record.mutable_health()->mutable_cleared()->set_user(evidence.user);
      *record.mutable_health()->mutable_cleared()->mutable_time() = evidence.time;
      if (record.presence() == stored::v1::PRESENCE_MISSING)
        record.set_presence(stored::v1::PRESENCE_ACCEPTED);
      break;
  }
  if (evidence.check != nullptr) Remember(*evidence.check, record);
  return record;
}

}  // namespace gpuferry::health

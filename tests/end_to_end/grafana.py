"""Does with a dashboard what Grafana does: fills in its variables, queries, and lays out rows."""

import json
import re

from programs import ROOT

DASHBOARDS = sorted((ROOT / "deploy/grafana/dashboards").glob("*.json"))
FLEET, HOST = DASHBOARDS
TRAFFIC_PANELS = ["Traffic and ceiling", "Traffic's share of the ceiling", "Fullest links"]


def interpolated(variable, chosen):
    """As interpolateQueryExpr in Grafana's Prometheus data source. None chooses "All"."""
    if chosen is None:
        return variable["allValue"]
    if not variable["multi"] and not variable["includeAll"]:
        # Only such a variable is not escaped for a regex, whichever operator it follows.
        return chosen
    values = [chosen] if isinstance(chosen, str) else chosen
    escaped = [re.sub(r"([][$^*{}+?.()|])", r"\\\\\1", value) for value in values]
    return escaped[0] if len(escaped) == 1 else f"({'|'.join(escaped)})"


class Dashboard:
    def __init__(self, path, prometheus, **chosen):
        dashboard = json.loads(path.read_text())
        self.variables = {each["name"]: each for each in dashboard["templating"]["list"]}
        self.panels = sorted(
            dashboard["panels"], key=lambda panel: (panel["gridPos"]["y"], panel["gridPos"]["x"])
        )
        self.prometheus = prometheus
        self.chosen = chosen

    def query(self, expression):
        def value(name):
            return interpolated(self.variables[name[1]], self.chosen.get(name[1]))

        expression = expression.replace("$__rate_interval", "4m")
        return self.prometheus.query(re.sub(r"\$(\w+)", value, expression))

    def options(self, variable):
        asked = re.fullmatch(r"label_values\((.*), (\w+)\)", self.variables[variable]["query"])
        return sorted({series[asked[2]] for series in self.query(asked[1])})

    def answers(self):
        """The series of every query, in a fixed order."""
        return {
            (panel["id"], panel["title"], target["refId"]): sorted(
                sorted(series.items()) for series in self.query(target["expr"])
            )
            for panel in self.panels
            for target in panel["targets"]
        }

    def panel(self, title):
        """One without a title is known by its legend."""
        (found,) = [
            panel
            for panel in self.panels
            if title == panel["title"] or title == panel["targets"][0]["legendFormat"]
        ]
        return found

    def values(self, title):
        """A stat's or a graph's values, by their legends."""
        return {
            re.sub(r"{{(\w+)}}", r"{\1}", target["legendFormat"]).format(**series): series["Value"]
            for target in self.panel(title)["targets"]
            for series in self.query(target["expr"])
        }

    def rows(self, title):
        """A table after its transformations."""
        panel = self.panel(title)
        steps = {step["id"]: step["options"] for step in panel["transformations"]}
        (order,) = steps["sortBy"]["sort"]
        series = self.query(panel["targets"][0]["expr"])
        series.sort(key=lambda x: x[order["field"]], reverse=order["desc"])
        names = steps["organize"].get("renameByName")
        if not names:
            return series
        assert {key for x in series for key in x} <= {*names, *steps["organize"]["excludeByName"]}
        return [{name: x.get(key, "") for key, name in names.items()} for x in series]

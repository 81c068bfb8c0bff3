#include "lib/model/recipes.h"

#include "client/commands/commands.h"
#include "gpuferry/v1/comparison.pb.h"
#include "lib/output/experiments/published.h"

namespace gpuferry {
namespace {

v1::RecipeInfo InfoOf(const Recipe& recipe) {
  v1::RecipeInfo info;
  info.set_name(std::string(recipe.name));
  info.set_question(std::string(recipe.question));
  info.set_setup(std::string(recipe.setup));
  const output::Published& published = output::PublishedFor(recipe.name);
  if (!published.write_up.empty()) info.set_write_up(std::string(published.write_up));
  if (!published.figures.empty()) info.set_published_on(std::string(published.source));
  for (const output::PublishedFigure& figure : published.figures) {
    v1::PublishedFigure& added = *info.add_published();
    added.set_name(std::string(figure.name));
    added.set_value(std::string(figure.value));
  }
  return info;
}

absl::StatusOr<int> ShowRecipes(const Context& context, const std::string& name) {
  if (!name.empty()) RETURN_IF_ERROR(FindRecipe(name).status());
  v1::RecipeList list;
  for (const Recipe& recipe : Recipes()) {
    if (name.empty() || recipe.name == name) *list.add_recipes() = InfoOf(recipe);
  }
  context.Show(output::OutputOf(list));
  return kExitFine;
}

}  // namespace

Command RecipesCommand(const Context& context) {
  const auto name = std::make_shared<std::string>();
  return {.name = "recipes",
          .summary = "List the ready-made experiments, or describe one.",
          .examples = "Examples:\n  gpuferry recipes\n  gpuferry recipes matmul-overlap",
          .flags = {{"name", "NAME", "Give this one's question, set-up and published figures",
                     Into(*name)}},
          .action = [&context, name] { return ShowRecipes(context, *name); }};
}

}  // namespace gpuferry

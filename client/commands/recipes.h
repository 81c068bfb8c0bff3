#pragma once

#include "client/commands/context.h"

namespace gpuferry {

// Keeps a reference to the context.
Command RecipesCommand(const Context& context);

}  // namespace gpuferry

// Forward declarations, for headers that the planner includes. Halide.h takes seconds to parse.
#pragma once

namespace Halide {
struct Expr;
class Func;
class LoopLevel;
class Stage;
class Var;
struct VarOrRVar;
}  // namespace Halide

#include "codegen/passes/scaffolding.h"

#include <csignal>
#include <sstream>

#include "codegen/passes/tag_matching.h"

namespace convc {
namespace {

using namespace Halide;
using namespace Halide::Internal;

class RemoveRootStage : public IRMutator {
public:
    explicit RemoveRootStage(const std::string &name) : name_(name) {}
    int match_count = 0;

private:
    using IRMutator::visit;

    Stmt visit(const ProducerConsumer *stage) override {
        if (!stage->is_producer || stage->name != name_) return IRMutator::visit(stage);
        ++match_count;
        return Evaluate::make(0);
    }

    /// The fields of the output's buffer are variables whose names start with its name.
    Stmt visit(const LetStmt *let) override {
        if (let->name != name_ && !let->name.starts_with(name_ + ".")) return IRMutator::visit(let);
        const ScopedBinding<> binding(removed_, let->name);
        return mutate(let->body);
    }

    Stmt visit(const AssertStmt *assertion) override {
        const bool checks_buffer =
            expr_uses_vars(assertion->condition, removed_) || expr_uses_var(assertion->condition, name_ + ".buffer");
        return checks_buffer ? Evaluate::make(0) : assertion;
    }

    const std::string &name_;
    Scope<> removed_;
};

class AbortOnAssertions : public IRMutator {
    using IRMutator::visit;

    Stmt visit(const AssertStmt *assertion) override {
        std::ostringstream text;
        text << "a bound does not hold: " << assertion->message << "\n";
        const Expr print =
            Call::make(Int(64), "write", {2, StringImm::make(text.str()), make_const(Int(64), std::ssize(text.str()))},
                       Call::Extern);
        const Expr abort = Call::make(Int(32), "raise", {SIGABRT}, Call::Extern);
        return IfThenElse::make(!assertion->condition, Block::make(Evaluate::make(print), Evaluate::make(abort)));
    }
};

}  // namespace

Stmt remove_root_stage(const Stmt &body, const StageTag &root) {
    RemoveRootStage pass(root.name);
    Stmt result = pass.mutate(body);
    require_tag_match(pass.match_count, "the removal of the root stage", root.name);
    return result;
}

Stmt abort_on_assertions(const Stmt &body) { return AbortOnAssertions().mutate(body); }

}  // namespace convc

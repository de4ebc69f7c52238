#include "frontend/ast/reachable.hpp"

#include <clang/AST/DeclTemplate.h>
#include <clang/AST/ExprCXX.h>
#include <llvm/ADT/SetVector.h>

#include "frontend/ast/annotations.hpp"
#include "frontend/ast/constant_operands.hpp"
#include "frontend/ast/validate.hpp"
#include "frontend/ast/value_types.hpp"
#include "frontend/diagnostics.hpp"
#include "frontend/target.hpp"

namespace metalloid::frontend {
namespace {

using namespace clang;

bool makes_pointer(const CastExpr& cast) {
  const QualType type = cast.getType();
  switch (cast.getCastKind()) {
    case CK_IntegralToPointer:
      return true;
    case CK_LValueToRValueBitCast:
    case CK_LValueBitCast:
      return holds_pointer(type);
    case CK_BitCast:
      return type->isPointerType() && holds_pointer(type->getPointeeType());
    default:
      return false;
  }
}

// A pointer to a lambda leads to an invoker, whose call exists only in the generated code.
FunctionDecl* call_operator_of(const CXXMethodDecl& invoker) {
  CXXMethodDecl* call = invoker.getParent()->getLambdaCallOperator();
  const TemplateArgumentList* arguments = invoker.getTemplateSpecializationArgs();
  if (!arguments) return call;
  void* position = nullptr;
  return call->getDescribedFunctionTemplate()->findSpecialization(arguments->asArray(), position);
}

// Walks the code that one definition would run.
class BodyWalker {
 public:
  explicit BodyWalker(Decl& definition)
      : context_(definition.getASTContext()), is_users_(!is_in_stdlib(definition)) {}

  UseGraph::Uses take() {
    uses_.declarations = found_.takeVector();
    return std::move(uses_);
  }

  void walk(FunctionDecl& function) {
    if (is_users_) validate(function);
    if (auto* constructor = dyn_cast<CXXConstructorDecl>(&function)) {
      for (CXXCtorInitializer* initialiser : constructor->inits()) walk(initialiser->getInit());
    }
    if (auto* destructor = dyn_cast<CXXDestructorDecl>(&function)) {
      for (FieldDecl* field : destructor->getParent()->fields()) use_destructor(field->getType());
      for (CXXBaseSpecifier& base : destructor->getParent()->bases())
        use_destructor(base.getType());
    }
    if (auto* method = dyn_cast<CXXMethodDecl>(&function);
        method && method->isLambdaStaticInvoker()) {
      use(call_operator_of(*method));
    }
    walk(function.getBody());
  }

  void walk(VarDecl& variable) {
    if (is_users_) validate(variable);
    walk(variable.getInit());
    use_destructor(variable.getType());
    // Sema may have folded the initialiser before its operands were defined.
    EvaluatedStmt* cached = variable.getEvaluatedStmt();
    if (cached && !cached->HasConstantInitialization) cached->WasEvaluated = false;
    if (auto* parts = dyn_cast<DecompositionDecl>(&variable)) {
      for (BindingDecl* binding : parts->flat_bindings()) {
        if (VarDecl* holder = binding->getHoldingVar()) walk(*holder);
      }
    }
  }

 private:
  void walk(Stmt* statement) {
    if (!statement || isa<UnaryExprOrTypeTraitExpr, CXXNoexceptExpr>(statement)) return;
    if (is_users_) validate(context_, *statement);
    note_uses(*statement);
    walk_children(*statement);
    if (auto* operation = dyn_cast<BinaryOperator>(statement)) {
      define_constant_operand(context_, *operation);
    }
  }

  void walk_children(Stmt& statement) {
    if (auto* declarations = dyn_cast<DeclStmt>(&statement)) {
      for (Decl* declaration : declarations->decls()) declare(*declaration);
    } else if (auto* branch = dyn_cast<IfStmt>(&statement);
               branch && branch->getNondiscardedCase(context_)) {
      walk(branch->getInit());
      walk(branch->getConditionVariableDeclStmt());
      walk(*branch->getNondiscardedCase(context_));
    } else if (auto* lambda = dyn_cast<LambdaExpr>(&statement)) {
      for (Expr* capture : lambda->capture_inits()) walk(capture);
    } else if (auto* swizzle = dyn_cast<PseudoObjectExpr>(&statement)) {
      for (Expr* step : swizzle->semantics()) walk(step);
    } else if (auto* shared = dyn_cast<OpaqueValueExpr>(&statement)) {
      if (shared_values_.insert(shared).second) walk(shared->getSourceExpr());
    } else if (auto* argument = dyn_cast<CXXDefaultArgExpr>(&statement)) {
      walk(argument->getExpr());
    } else if (auto* initialiser = dyn_cast<CXXDefaultInitExpr>(&statement)) {
      walk(initialiser->getExpr());
    } else {
      if (auto* list = dyn_cast<InitListExpr>(&statement)) walk(list->getArrayFiller());
      for (Stmt* child : statement.children()) walk(child);
    }
  }

  void declare(Decl& declaration) {
    auto* variable = dyn_cast<VarDecl>(&declaration);
    if (!variable) return;
    walk(*variable);
    if (variable->hasGlobalStorage()) use(variable);
  }

  void note_uses(Stmt& statement) {
    if (auto* name = dyn_cast<DeclRefExpr>(&statement)) {
      if (name->isNonOdrUse() != NOUR_Unevaluated) use(name->getDecl());
    } else if (auto* member = dyn_cast<MemberExpr>(&statement)) {
      use(member->getMemberDecl());
      const auto* field = dyn_cast<FieldDecl>(member->getMemberDecl());
      uses_.makes_pointers |=
          field && field->getParent()->isUnion() && holds_pointer(field->getType());
    } else if (auto* construction = dyn_cast<CXXConstructExpr>(&statement)) {
      use(construction->getConstructor());
    } else if (auto* inherited = dyn_cast<CXXInheritedCtorInitExpr>(&statement)) {
      use(inherited->getConstructor());
    } else if (auto* temporary = dyn_cast<CXXBindTemporaryExpr>(&statement)) {
      use_destructor(temporary->getType());
    } else if (auto* placement = dyn_cast<CXXNewExpr>(&statement)) {
      use(placement->getOperatorNew());
    } else if (auto* cast = dyn_cast<CastExpr>(&statement)) {
      uses_.makes_pointers |= makes_pointer(*cast);
    } else if (auto* call = dyn_cast<CallExpr>(&statement)) {
      note_test(*call);
    }
  }

  void note_test(const CallExpr& call) {
    const FunctionDecl* callee = call.getDirectCallee();
    if (!callee || !callee->getIdentifier()) return;
    if (callee->getName() != "__mld_function_constant_defined") return;
    const auto* address = dyn_cast<UnaryOperator>(call.getArg(0)->IgnoreParenImpCasts());
    const Decl* named = address ? address->getSubExpr()->getReferencedDeclOfCallee() : nullptr;
    const auto* variable = dyn_cast_or_null<VarDecl>(named);
    if (!variable || !is_function_constant(*variable)) {
      fail_at(context_, call.getExprLoc(),
              "is_function_constant_defined needs the name of a function constant");
    }
    uses_.tested.push_back(variable->getCanonicalDecl());
  }

  void use(Decl* declaration) {
    const auto* variable = dyn_cast_or_null<VarDecl>(declaration);
    if (isa_and_nonnull<FunctionDecl>(declaration) || (variable && variable->hasGlobalStorage())) {
      found_.insert(declaration->getCanonicalDecl());
    }
  }

  void use_destructor(QualType type) {
    const CXXRecordDecl* record = type->getBaseElementTypeUnsafe()->getAsCXXRecordDecl();
    if (record && record->hasDefinition() && !record->hasTrivialDestructor()) {
      use(record->getDestructor());
    }
  }

  ASTContext& context_;
  bool is_users_;
  UseGraph::Uses uses_;
  llvm::SetVector<Decl*, std::vector<Decl*>> found_;
  llvm::SmallPtrSet<const Stmt*, 8> shared_values_;
};

}  // namespace

const UseGraph::Uses& UseGraph::uses_of(Decl& definition) {
  if (const auto known = uses_.find(&definition); known != uses_.end()) return known->second;
  BodyWalker walker(definition);
  if (auto* function = dyn_cast<FunctionDecl>(&definition)) {
    walker.walk(*function);
  } else {
    walker.walk(cast<VarDecl>(definition));
  }
  return uses_[&definition] = walker.take();
}

// A function that is never defined gives null, and such a variable gives its declaration.
Decl* UseGraph::definition_of(Decl& declaration) {
  if (auto* variable = dyn_cast<VarDecl>(&declaration)) {
    if (!variable->getDefinition() && variable->isUsed() &&
        isTemplateInstantiation(variable->getTemplateSpecializationKind())) {
      sema_.InstantiateVariableDefinition(variable->getPointOfInstantiation(), variable,
                                          /*Recursive=*/true);
    }
    return variable->getDefinition() ? variable->getDefinition() : variable;
  }

  auto* function = cast<FunctionDecl>(&declaration);
  // tokens/attributes.cpp put `extern` before each kernel's instantiation, to delay it until now.
  const bool is_kernel =
      function->getTemplateSpecializationKind() == TSK_ExplicitInstantiationDeclaration;
  if (is_kernel) function->setTemplateSpecializationKind(TSK_ImplicitInstantiation);
  if (!function->isDefined() && function->isImplicitlyInstantiable()) {
    sema_.InstantiateFunctionDefinition(function->getPointOfInstantiation(), function,
                                        /*Recursive=*/true);
  }
  FunctionDecl* definition = function->getDefinition();
  return definition && definition->doesThisDeclarationHaveABody() ? definition : nullptr;
}

Reachable UseGraph::reach(ArrayRef<Decl*> roots) {
  Reachable reachable;
  llvm::DenseSet<const Decl*> seen;
  const std::function<void(Decl*)> visit = [&](Decl* declaration) {
    if (!seen.insert(declaration->getCanonicalDecl()).second) return;
    Decl* definition = definition_of(*declaration);
    if (!definition || sema_.getDiagnostics().hasErrorOccurred()) return;

    const Uses& uses = uses_of(*definition);
    reachable.tested.insert_range(uses.tested);
    reachable.makes_pointers |= uses.makes_pointers;
    for (Decl* used : uses.declarations) visit(used);
    if (auto* function = dyn_cast<FunctionDecl>(definition)) {
      reachable.functions.push_back(function);
    } else {
      reachable.variables.push_back(cast<VarDecl>(definition));
    }
  };
  for (Decl* root : roots) visit(root);
  return reachable;
}

}  // namespace metalloid::frontend

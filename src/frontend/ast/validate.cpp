#include "frontend/ast/validate.hpp"

#include <clang/AST/ExprCXX.h>
#include <fmt/format.h>

#include "frontend/ast/annotations.hpp"
#include "frontend/ast/value_types.hpp"
#include "frontend/diagnostics.hpp"
#include "frontend/target.hpp"

namespace metalloid::frontend {
namespace {

using namespace clang;

bool is_primitive(const NamedDecl& declaration) {
  return declaration.getIdentifier() && declaration.getName().starts_with("__mld_") &&
         declaration.getName() != "__mld_function_constant_defined";
}

void check_cast(const ASTContext& context, const ExplicitCastExpr& cast) {
  const Expr* operand = cast.getSubExprAsWritten();
  QualType from = operand->getType();
  QualType to = cast.getTypeAsWritten();
  if (isa<BuiltinBitCastExpr>(cast)) return;
  if (to->isPointerType() && from->isPointerType()) {
    from = from->getPointeeType();
  } else if (!(to->isPointerType() && from->isArrayType()) &&
             !(to->isReferenceType() && cast.getCastKind() != CK_NoOp && operand->isGLValue())) {
    return;
  }
  const LangAS source = from.getAddressSpace();
  const LangAS target = to->getPointeeType().getAddressSpace();
  if (source == target || source == space::generic || target == space::generic) return;
  fail_at(context, cast.getBeginLoc(),
          fmt::format("cannot cast from the {} address space to the {} address space",
                      space_name(source), space_name(target)));
}

// Clang itself checks only objects that are outside the thread space.
void check_object(const ASTContext& context, const CXXMethodDecl* method, const Expr& object,
                  SourceLocation location) {
  if (!method || !method->isImplicitObjectMemberFunction()) return;
  const LangAS wanted = method->getMethodQualifiers().getAddressSpace();
  if (wanted == space::thread || wanted == space::generic) return;
  QualType type = object.IgnoreParenImpCasts()->getType();
  if (type->isPointerType()) type = type->getPointeeType();
  if (type.hasAddressSpace()) return;
  fail_at(context, location,
          fmt::format("'{}' is declared for objects in the {} address space, but this one is in "
                      "the thread address space",
                      method->getNameAsString(), space_name(wanted)));
}

// Constants are let through, since it is not known which of them Metal takes.
void check_narrowing(const ASTContext& context, const Expr* value) {
  const auto* cast = dyn_cast_or_null<ImplicitCastExpr>(value ? value->IgnoreParens() : nullptr);
  if (const auto* whole = dyn_cast_or_null<FullExpr>(value))
    check_narrowing(context, whole->getSubExpr());
  if (!cast || cast->getCastKind() != CK_FloatingCast || !cast->getType()->isBFloat16Type() ||
      cast->getSubExpr()->isEvaluatable(context)) {
    return;
  }
  fail_at(context, cast->getExprLoc(),
          "Metal does not convert a float to a bfloat implicitly; write bfloat(...)");
}

void check_operands(const ASTContext& context, const BinaryOperator& operation) {
  if (operation.getOpcode() == BO_Assign) check_narrowing(context, operation.getRHS());
  if (operation.isCommaOp() || operation.isLogicalOp()) return;
  const QualType left = operation.getLHS()->IgnoreParenImpCasts()->getType();
  const QualType right = operation.getRHS()->IgnoreParenImpCasts()->getType();
  if ((left->isFloat16Type() && right->isBFloat16Type()) ||
      (left->isBFloat16Type() && right->isFloat16Type())) {
    fail_at(context, operation.getOperatorLoc(),
            "half and bfloat cannot meet in one operator; cast one of them");
  }
}

void check_lanes(const ASTContext& context, const CXXConstructExpr& construction) {
  const std::optional<NumberType> vector = number_type(context, construction.getType());
  if (!vector || !construction.isStdInitListInitialization()) return;
  const auto* list = dyn_cast<CXXStdInitializerListExpr>(construction.getArg(0)->IgnoreImplicit());
  const auto* items =
      list ? context.getAsConstantArrayType(list->getSubExpr()->getType()) : nullptr;
  if (items && items->getZExtSize() > vector->lanes) {
    fail_at(context, list->getBeginLoc(),
            fmt::format("too many values for '{}'", number_name(vector->scalar, vector->lanes)));
  }
}

// A vector is a class here, so C++ would let a store to a temporary one get lost.
void check_assignment(const ASTContext& context, const CXXOperatorCallExpr& call) {
  if (call.getOperator() != OO_Equal) return;
  const Expr* target = call.getArg(0)->IgnoreParenImpCasts();
  if (target->isLValue() || !number_type(context, target->getType())) return;
  fail_at(
      context, call.getOperatorLoc(),
      fmt::format("cannot assign to a temporary '{}'", describe(context, target->getType()).name));
}

void check_call(const ASTContext& context, const CallExpr& call) {
  const FunctionDecl* callee = call.getDirectCallee();
  if (callee && find_attribute(*callee, "kernel")) {
    fail_at(context, call.getExprLoc(),
            fmt::format("the kernel '{}' cannot be called; move its body to a function",
                        callee->getNameAsString()));
  }
  if (const auto* member = dyn_cast<CXXMemberCallExpr>(&call); member && callee) {
    check_object(context, member->getMethodDecl(), *member->getImplicitObjectArgument(),
                 call.getExprLoc());
  } else if (const auto* operation = dyn_cast<CXXOperatorCallExpr>(&call); operation && callee) {
    check_assignment(context, *operation);
    check_object(context, dyn_cast<CXXMethodDecl>(callee), *call.getArg(0), call.getExprLoc());
  }
}

bool is_inside_kernel(const Decl& declaration) {
  for (const DeclContext* scope = declaration.getDeclContext(); scope; scope = scope->getParent()) {
    const auto* function = dyn_cast<FunctionDecl>(scope);
    if (function && find_attribute(*function, "kernel")) return true;
  }
  return false;
}

}  // namespace

void validate(const ASTContext& context, const Stmt& statement) {
  if (const auto* cast = dyn_cast<ExplicitCastExpr>(&statement)) {
    check_cast(context, *cast);
  } else if (const auto* operation = dyn_cast<BinaryOperator>(&statement)) {
    check_operands(context, *operation);
  } else if (const auto* construction = dyn_cast<CXXConstructExpr>(&statement)) {
    check_lanes(context, *construction);
  } else if (const auto* call = dyn_cast<CallExpr>(&statement)) {
    check_call(context, *call);
  } else if (const auto* exit = dyn_cast<ReturnStmt>(&statement)) {
    check_narrowing(context, exit->getRetValue());
  } else if (const auto* name = dyn_cast<DeclRefExpr>(&statement);
             name && is_primitive(*name->getDecl())) {
    fail_at(context, name->getLocation(),
            fmt::format("'{}' is private to Metalloid", name->getDecl()->getNameAsString()));
  }
}

void validate(const VarDecl& variable) {
  const ASTContext& context = variable.getASTContext();
  if (variable.getInitStyle() == VarDecl::CInit) check_narrowing(context, variable.getInit());
  if (!variable.hasGlobalStorage() || variable.isImplicit() || builtin_input(variable)) return;
  if (is_global_binding(variable)) {
    if (variable.getType()->isPointerOrReferenceType()) return;
    fail_at(context, variable.getLocation(), "a buffer at program scope must be a pointer");
  }
  const LangAS in = variable.getType().getAddressSpace();
  if (in == space::threadgroup && variable.isStaticLocal()) {
    if (is_inside_kernel(variable)) return;
    fail_at(context, variable.getLocation(),
            fmt::format("Metal allows the threadgroup variable '{}' only in a kernel; declare it "
                        "there and pass a pointer",
                        variable.getNameAsString()));
  }
  if (in != space::threadgroup && in != space::device &&
      (variable.getType().isConstant(context) || variable.isConstexpr())) {
    return;
  }
  fail_at(context, variable.getLocation(),
          fmt::format("{} variable '{}' must be in the constant address space",
                      variable.isFileVarDecl() ? "program-scope" : "static",
                      variable.getNameAsString()));
}

void validate(const FunctionDecl& function) {
  if (function.getIdentifier() && function.getName() == "main" &&
      function.getDeclContext()->isTranslationUnit()) {
    fail_at(function.getASTContext(), function.getLocation(),
            "Metal does not allow a function named 'main'");
  }
  if (function.getIdentifier() && function.getName().starts_with("__mld_")) {
    fail_at(function.getASTContext(), function.getLocation(),
            fmt::format("the name '{}' is private to Metalloid", function.getNameAsString()));
  }
}

}  // namespace metalloid::frontend

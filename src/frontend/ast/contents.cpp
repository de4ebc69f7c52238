#include "frontend/ast/contents.hpp"

#include <clang/AST/DeclTemplate.h>
#include <fmt/format.h>
#include <llvm/ADT/StringMap.h>

#include <map>

#include "frontend/ast/annotations.hpp"
#include "frontend/ast/value_types.hpp"
#include "frontend/diagnostics.hpp"
#include "frontend/target.hpp"

namespace metalloid::frontend {
namespace {

using namespace clang;

constexpr int64_t last_constant_index = 65535;

class Scanner {
 public:
  explicit Scanner(const ASTContext& context) : context_(context) {}

  void scan(Decl* declaration) {
    if (is_in_stdlib(*declaration)) return;
    if (isa<NamespaceDecl, LinkageSpecDecl, CXXRecordDecl>(declaration)) {
      const auto* scope = cast<DeclContext>(declaration);
      if (scope->isDependentContext()) return;
      for (Decl* member : scope->noload_decls()) scan(member);
    } else if (auto* function = dyn_cast<FunctionDecl>(declaration)) {
      if (function->isTemplated() || function->isImplicit()) return;
      if (!function->doesThisDeclarationHaveABody()) return;
      contents_.definitions.push_back(function);
      if (!function->getPrimaryTemplate()) add_if_kernel(function);
    } else if (auto* pattern = dyn_cast<FunctionTemplateDecl>(declaration)) {
      if (!pattern->isFirstDecl()) return;
      for (FunctionDecl* instance : pattern->specializations()) {
        if (instance->getTemplateSpecializationKind() > TSK_ImplicitInstantiation) {
          add_if_kernel(instance);
        }
      }
    } else if (auto* variable = dyn_cast<VarDecl>(declaration)) {
      if (variable->isTemplated()) return;
      contents_.definitions.push_back(variable);
      if (is_function_constant(*variable)) add_function_constant(*variable);
    }
  }

  Contents finish() {
    const SourceManager& sources = context_.getSourceManager();
    llvm::sort(contents_.kernels, [&](const auto& a, const auto& b) {
      return sources.isBeforeInTranslationUnit(a.location, b.location);
    });
    llvm::StringMap<SourceLocation> seen;
    for (const Contents::Kernel& kernel : contents_.kernels) {
      const auto [first, is_new] = seen.try_emplace(kernel.name, kernel.location);
      if (is_new) continue;
      fail_at(context_, kernel.location,
              fmt::format("duplicate kernel name '{}'; the first is at {}", kernel.name,
                          sources.getExpansionLoc(first->second).printToString(sources)));
    }
    return std::move(contents_);
  }

 private:
  std::string host_name(const AnnotateAttr& annotation) const {
    const Expr* argument = annotation.args_size() == 1 ? *annotation.args_begin() : nullptr;
    const StringLiteral* literal = nullptr;
    Expr::EvalResult result;
    if (argument && argument->EvaluateAsRValue(result, context_) && result.Val.isLValue()) {
      literal = dyn_cast_or_null<StringLiteral>(result.Val.getLValueBase().dyn_cast<const Expr*>());
    }
    if (!literal || literal->getCharByteWidth() != 1 || literal->getString().empty() ||
        literal->getString().contains('\0')) {
      fail_at(context_, annotation.getLocation(), "[[host_name]] needs a string that is not empty");
    }
    return literal->getString().str();
  }

  // An instance that is instantiated twice has two host names.
  void add_if_kernel(FunctionDecl* function) {
    if (!find_attribute(*function, "kernel")) return;
    const size_t before = contents_.kernels.size();
    for (const auto* annotation : function->specific_attrs<AnnotateAttr>()) {
      if (attribute_name(*annotation) != "host_name") continue;
      std::string name = host_name(*annotation);
      const bool is_redeclaration =
          contents_.kernels.size() > before && contents_.kernels.back().name == name;
      if (is_redeclaration) continue;
      contents_.kernels.push_back({std::move(name), function, annotation->getLocation()});
    }
    if (contents_.kernels.size() > before) return;

    std::string name;
    llvm::raw_string_ostream stream(name);
    PrintingPolicy policy = context_.getPrintingPolicy();
    policy.SuppressUnwrittenScope = true;
    function->getNameForDiagnostic(stream, policy, /*Qualified=*/true);
    const SourceLocation instantiated = function->getPointOfInstantiation();
    contents_.kernels.push_back({function->getPrimaryTemplate() ? in_metal_words(name) : name,
                                 function,
                                 instantiated.isValid() ? instantiated : function->getLocation()});
  }

  void add_function_constant(const VarDecl& variable) {
    const QualType type = variable.getType();
    if (type.getAddressSpace() != space::constant || !number_type(context_, type)) {
      fail_at(context_, variable.getLocation(),
              "a function constant must be a scalar or vector in the constant address space");
    }
    const Expr* argument = attribute_argument(variable, "function_constant");
    const std::optional<int64_t> index =
        argument ? constant_value(context_, *argument) : std::nullopt;
    if (!index || *index < 0 || *index > last_constant_index) {
      fail_at(context_, variable.getLocation(),
              fmt::format("a function constant's index must be a constant from 0 to {}",
                          last_constant_index));
    }
    const auto [other, is_new] = by_index_.try_emplace(*index, variable.getCanonicalDecl());
    if (!is_new && other->second != variable.getCanonicalDecl()) {
      fail_at(context_, variable.getLocation(),
              fmt::format("function constant index {} is already taken by '{}'", *index,
                          other->second->getNameAsString()));
    }
    contents_.function_constants[variable.getCanonicalDecl()] = {
        variable.getQualifiedNameAsString(), uint32_t(*index), describe(context_, type)};
  }

  const ASTContext& context_;
  Contents contents_;
  std::map<int64_t, const VarDecl*> by_index_;
};

}  // namespace

Contents find_contents(const ASTContext& context, ArrayRef<Decl*> top_level) {
  Scanner scanner(context);
  for (Decl* declaration : top_level) scanner.scan(declaration);
  return scanner.finish();
}

}  // namespace metalloid::frontend

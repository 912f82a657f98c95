#include "slots.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/DeclCXX.h"
#include "clang/AST/RecordLayout.h"
#include "llvm/ADT/SetVector.h"

using namespace clang;

namespace {

// Longer arrays in a closure are taken for data, and their pointers are not listed.
constexpr uint64_t most_pointers = 256;

class Slots {
  ASTContext &context;

  void add_array(const ConstantArrayType &array, uint64_t offset, bool is_captured) {
    size_t first = found.size();
    add(array.getElementType(), offset, is_captured && array.getZExtSize() <= most_pointers);
    std::vector<Slot> element(found.begin() + first, found.end());
    found.resize(first);
    for (uint64_t index = 0; !element.empty() && index < array.getZExtSize(); index++)
      for (Slot slot : element) {
        uint64_t step = index * context.getTypeSizeInChars(array.getElementType()).getQuantity();
        slot.offset += step;
        for (uint64_t &field : llvm::concat<uint64_t>(slot.bounds, slot.flags))
          field += step;
        found.push_back(slot);
      }
  }

  uint64_t offset_of(const FieldDecl *field) { return context.getFieldOffset(field) / 8; }

  // A variable-length referent becomes its element, and the fields that hold its bounds.
  Slot captured_reference(const FieldDecl *field, uint64_t closure) {
    Slot slot{closure + offset_of(field), Slot::CapturedReference, field->getType().getNonReferenceType(), {}};
    while (const VariableArrayType *array = context.getAsVariableArrayType(slot.referent)) {
      auto bound = llvm::find_if(field->getParent()->fields(), [&](const FieldDecl *other) {
        return other->hasCapturedVLAType() && other->getCapturedVLAType()->getSizeExpr() == array->getSizeExpr();
      });
      if (bound != field->getParent()->field_end())
        slot.bounds.push_back(closure + offset_of(*bound));
      else
        return {slot.offset, Slot::CapturedPointer, {}, {}};
      slot.referent = array->getElementType();
    }
    return slot;
  }

  // The members of a union are told apart only by the flag beside it in a `std::optional`.
  void add_union(const CXXRecordDecl &record, uint64_t offset, bool is_captured, std::optional<uint64_t> flag) {
    size_t first = found.size();
    add_record(record, offset, is_captured && flag, true);
    auto inside = llvm::drop_begin(found, first);
    if (flag) {
      for (Slot &slot : inside)
        slot.flags.push_back(*flag);
      return;
    }
    bool has_capture = llvm::any_of(inside, [](const Slot &slot) { return slot.kind != Slot::ReferenceMember; });
    found.resize(first);
    if (has_capture)
      found.push_back({offset, Slot::LambdaInUnion, {}, {}});
  }

  // By its name in libstdc++ and in libc++.
  std::optional<uint64_t> engaged_flag(const CXXRecordDecl &record, uint64_t offset) {
    for (const FieldDecl *field : record.fields())
      if (record.isInStdNamespace() && (field->getName() == "_M_engaged" || field->getName() == "__engaged_"))
        return offset + offset_of(field);
    return std::nullopt;
  }

  void add_record(const CXXRecordDecl &record, uint64_t offset, bool is_captured, bool is_complete) {
    const ASTRecordLayout &layout = context.getASTRecordLayout(&record);
    for (const CXXBaseSpecifier &base : record.bases())
      if (const CXXRecordDecl *part = base.getType()->getAsCXXRecordDecl(); !base.isVirtual())
        add_record(*part, offset + layout.getBaseClassOffset(part).getQuantity(), is_captured, false);
    for (const CXXBaseSpecifier &base : record.vbases())
      if (const CXXRecordDecl *part = base.getType()->getAsCXXRecordDecl(); is_complete)
        add_record(*part, offset + layout.getVBaseClassOffset(part).getQuantity(), is_captured, false);

    llvm::DenseMap<const ValueDecl *, FieldDecl *> variables;
    FieldDecl *self = nullptr;
    if (record.isLambda())
      record.getCaptureFields(variables, self);
    for (const FieldDecl *field : record.fields()) {
      QualType type = field->getType();
      if (field == self && type->isPointerType())
        found.push_back({offset + offset_of(field), Slot::CapturedThis, type->getPointeeType(), {}});
      else if (!type->isReferenceType())
        add(type, offset + offset_of(field), is_captured || record.isLambda(), engaged_flag(record, offset));
      else if (type.getNonReferenceType()->isFunctionType())
        continue;
      else if (record.isLambda()) {
        found.push_back(captured_reference(field, offset));
        auto capture = llvm::find_if(variables, [&](auto &it) { return it.second == field; });
        if (capture != variables.end())
          found.back().variable = Local::seen_from(&record, capture->first);
      } else
        found.push_back({offset + offset_of(field), Slot::ReferenceMember, type.getNonReferenceType(), {}});
    }
  }

  void add(QualType type, uint64_t offset, bool is_captured, std::optional<uint64_t> flag = {}) {
    const CXXRecordDecl *record = type->getAsCXXRecordDecl();
    record = record ? record->getDefinition() : nullptr;
    bool is_laid_out = record && record->isCompleteDefinition() && !record->isInvalidDecl();
    if (const ConstantArrayType *array = context.getAsConstantArrayType(type))
      add_array(*array, offset, is_captured);
    else if (is_laid_out && record->isUnion())
      add_union(*record, offset, is_captured, flag);
    else if (is_laid_out)
      add_record(*record, offset, is_captured, true);
    else if (is_captured && type->isPointerType() && !type->isFunctionPointerType())
      found.push_back({offset, Slot::CapturedPointer, {}, {}});
  }

public:
  std::vector<Slot> found;

  Slots(ASTContext &context, QualType type, bool is_captured) : context(context) { add(type, 0, is_captured); }
};

} // namespace

Local Local::seen_from(const DeclContext *scope, const ValueDecl *declaration) {
  auto copies = [&](const LambdaCapture &it) { return it.getCaptureKind() == LCK_ByCopy && it.getCapturedVar() == declaration; };
  for (; scope; scope = scope->getParent())
    if (auto *closure = dyn_cast<CXXRecordDecl>(scope); closure && closure->isLambda() && llvm::any_of(closure->captures(), copies))
      return {declaration, closure};
  return {declaration, nullptr};
}

std::vector<Slot> slots_of(ASTContext &context, QualType type, bool is_captured) {
  return Slots(context, type, is_captured).found;
}

bool captures_by_reference(ASTContext &context, QualType type, Local variable) {
  llvm::SetVector<QualType> reached;
  reached.insert(type);
  for (size_t next = 0; next < reached.size(); next++)
    for (const Slot &slot : slots_of(context, context.getBaseElementType(reached[next]), false)) {
      if (slot.variable.declaration == variable.declaration && slot.variable.copier == variable.copier)
        return true;
      if (!slot.referent.isNull())
        reached.insert(slot.referent.getCanonicalType());
    }
  return false;
}

bool is_closure(QualType type) {
  const CXXRecordDecl *record = type->getAsCXXRecordDecl();
  return record && record->isLambda();
}

// A closure has no assignment, so only its own `operator()` or a `mutable` member can change it.
bool is_constant_closure(QualType type) {
  const CXXRecordDecl *record = type->getAsCXXRecordDecl();
  return is_closure(type) && !record->hasMutableFields() &&
         (record->field_empty() || record->getLambdaCallOperator()->isConst());
}

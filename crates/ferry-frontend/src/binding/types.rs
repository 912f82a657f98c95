//! What lowering needs to know of a type. In a template that may be nothing.

use super::libclang::ClangType;
use clang_sys as cx;
use std::collections::HashMap;
use std::rc::Rc;

/// A type, with any reference taken off.
#[derive(Debug, PartialEq, Eq)]
pub struct Type {
    pub kind: TypeKind,
    pub is_const: bool,
    pub is_enumeration: bool,
    /// A scalar of the kind `Other`: a pointer to a member, `nullptr_t`, `char8_t` or a `_BitInt`.
    is_opaque_scalar: bool,
    pub size: Option<u64>,
    /// Canonical and without qualifiers, so it compares types. It is not always valid source.
    pub spelling: String,
}

#[derive(Debug, PartialEq, Eq)]
pub enum TypeKind {
    Bool,
    /// An integer or an enumeration.
    Integer {
        signed: bool,
    },
    Floating,
    Complex,
    Pointer(Rc<Type>),
    Array {
        element: Rc<Type>,
        variable_length: bool,
    },
    Record,
    /// Known only when a template is instantiated.
    Dependent,
    Other,
}

impl Type {
    pub fn is_dependent(&self) -> bool {
        self.kind == TypeKind::Dependent
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.kind, TypeKind::Integer { .. } | TypeKind::Bool)
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self.kind, TypeKind::Pointer(_))
    }

    pub fn is_array(&self) -> bool {
        matches!(self.kind, TypeKind::Array { .. })
    }

    pub fn is_arithmetic(&self) -> bool {
        self.is_integer() || matches!(self.kind, TypeKind::Floating | TypeKind::Complex)
    }

    pub fn is_scalar(&self) -> bool {
        self.is_arithmetic() || self.is_pointer()
    }

    /// Whether a `target` construct takes it for a scalar or a pointer, and not for an aggregate.
    pub fn is_any_scalar(&self) -> bool {
        self.is_scalar() || self.is_opaque_scalar
    }

    /// Whether it is an array with a bound that is known only at run time.
    pub fn is_variable_length(&self) -> bool {
        self.dimensions().any(|ty| matches!(ty.kind, TypeKind::Array { variable_length: true, .. }))
    }

    /// Whether it is such an array, or leads to one through pointers.
    pub fn is_variably_modified(&self) -> bool {
        std::iter::successors(Some(self), |ty| ty.subscripted()).any(Self::is_variable_length)
    }

    /// What a subscript gives.
    pub fn subscripted(&self) -> Option<&Type> {
        match &self.kind {
            TypeKind::Pointer(element) | TypeKind::Array { element, .. } => Some(element),
            _ => None,
        }
    }

    /// The number of array dimensions.
    pub fn rank(&self) -> usize {
        self.dimensions().count() - 1
    }

    /// The type without its array dimensions.
    pub fn innermost(&self) -> &Type {
        self.dimensions().last().unwrap_or(self)
    }

    /// Whether the object, or each of its elements, is `const`.
    pub fn is_read_only(&self) -> bool {
        self.dimensions().any(|ty| ty.is_const)
    }

    fn dimensions(&self) -> impl Iterator<Item = &Type> {
        std::iter::successors(Some(self), |ty| ty.subscripted().filter(|_| ty.is_array()))
    }

    pub(super) fn of_kind(kind: TypeKind) -> Rc<Self> {
        Rc::new(Self {
            kind,
            is_const: false,
            is_enumeration: false,
            is_opaque_scalar: false,
            size: None,
            spelling: String::new(),
        })
    }
}

/// Converts each of Clang's types once.
#[derive(Default)]
pub(super) struct Types(HashMap<usize, Rc<Type>>);

pub(super) fn is_reference(ty: ClangType) -> bool {
    matches!(ty.kind(), cx::CXType_LValueReference | cx::CXType_RValueReference)
}

impl Types {
    pub fn convert(&mut self, ty: ClangType) -> Rc<Type> {
        if is_reference(ty) {
            return self.convert(ty.pointee());
        }
        if let Some(known) = self.0.get(&ty.identity()) {
            return Rc::clone(known);
        }
        let converted = Rc::new(Type {
            kind: self.kind(ty),
            is_const: ty.is_const(),
            is_enumeration: ty.kind() == cx::CXType_Enum,
            is_opaque_scalar: is_opaque_scalar(ty),
            size: size(ty).try_into().ok(),
            spelling: ty.unqualified_spelling(),
        });
        self.0.insert(ty.identity(), Rc::clone(&converted));
        converted
    }

    /// libclang gives a parameter's type as it was written, before an array becomes a pointer.
    pub fn convert_parameter(&mut self, ty: ClangType) -> Rc<Type> {
        let written = self.convert(ty);
        let pointee = match (&written.kind, ty.kind()) {
            _ if is_reference(ty) => return written,
            (TypeKind::Array { element, .. }, _) => Rc::clone(element),
            (_, cx::CXType_FunctionProto | cx::CXType_FunctionNoProto) => written,
            _ => return written,
        };
        let spelling = format!("{} *", pointee.spelling);
        Rc::new(Type {
            kind: TypeKind::Pointer(pointee),
            is_const: false,
            is_enumeration: false,
            is_opaque_scalar: false,
            size: Some(8),
            spelling,
        })
    }

    fn kind(&mut self, ty: ClangType) -> TypeKind {
        match ty.kind() {
            cx::CXType_Bool => TypeKind::Bool,
            cx::CXType_Char_U..=cx::CXType_UInt128 => TypeKind::Integer { signed: false },
            cx::CXType_Char_S..=cx::CXType_Int128 => TypeKind::Integer { signed: true },
            cx::CXType_Float..=cx::CXType_LongDouble
            | cx::CXType_Float128..=cx::CXType_Float16
            | cx::CXType_BFloat16 => TypeKind::Floating,
            cx::CXType_Complex => TypeKind::Complex,
            cx::CXType_Pointer => TypeKind::Pointer(self.convert(ty.pointee())),
            cx::CXType_ConstantArray
            | cx::CXType_IncompleteArray
            | cx::CXType_VariableArray
            | cx::CXType_DependentSizedArray => TypeKind::Array {
                element: self.convert(ty.element()),
                variable_length: ty.kind() == cx::CXType_VariableArray,
            },
            _ if is_dependent(ty) => TypeKind::Dependent,
            cx::CXType_Enum => self.kind(ty.enum_integer_type()),
            cx::CXType_Record => TypeKind::Record,
            _ => TypeKind::Other,
        }
    }
}

/// libclang has no kinds for `char8_t` and `_BitInt`.
fn is_opaque_scalar(ty: ClangType) -> bool {
    match ty.kind() {
        cx::CXType_MemberPointer | cx::CXType_NullPtr => true,
        cx::CXType_Enum => is_opaque_scalar(ty.enum_integer_type()),
        cx::CXType_Unexposed => {
            let spelling = ty.unqualified_spelling();
            spelling == "char8_t"
                || spelling.trim_start_matches("unsigned ").starts_with("_BitInt(")
        }
        _ => false,
    }
}

fn is_dependent(ty: ClangType) -> bool {
    let unknown = [cx::CXTypeLayoutError_Dependent, cx::CXTypeLayoutError_Undeduced];
    matches!(ty.kind(), cx::CXType_Dependent | cx::CXType_Auto)
        || unknown.map(i64::from).contains(&size(ty))
}

/// libclang crashes when asked for the size of a placeholder, such as a bound member function.
fn size(ty: ClangType) -> i64 {
    let is_placeholder = match ty.kind() {
        cx::CXType_Overload | cx::CXType_Invalid => true,
        cx::CXType_Unexposed => ty.unqualified_spelling().starts_with('<'),
        _ => false,
    };
    if is_placeholder { cx::CXTypeLayoutError_Invalid.into() } else { ty.size() }
}

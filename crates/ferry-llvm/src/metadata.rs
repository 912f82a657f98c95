//! Metadata and source locations.

use crate::{Function, Module, Value, copy_text};
use llvm_sys::core::*;
use llvm_sys::debuginfo::*;
use llvm_sys::prelude::*;
use std::ptr::null_mut;

/// A metadata node or string.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Metadata(pub(crate) Value);

/// A `DILocation`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct DebugLocation(pub(crate) LLVMMetadataRef);

impl Module {
    pub fn metadata_string(&self, text: &str) -> Metadata {
        self.metadata(llvm!(LLVMMDStringInContext2(
            self.context(),
            text.as_ptr().cast(),
            text.len()
        )))
    }

    pub fn metadata_value(&self, constant: Value) -> Metadata {
        self.metadata(llvm!(LLVMValueAsMetadata(constant.0)))
    }

    pub fn metadata_node(&self, operands: &[Metadata]) -> Metadata {
        let mut raw: Vec<_> = operands.iter().map(|operand| operand.raw()).collect();
        self.metadata(llvm!(LLVMMDNodeInContext2(self.context(), raw.as_mut_ptr(), raw.len())))
    }

    /// A distinct node whose first operand is itself, as `llvm.loop` and alias scopes need.
    pub fn metadata_identity(&self, operands: &[Metadata]) -> Metadata {
        let hole = llvm!(LLVMTemporaryMDNode(self.context(), null_mut(), 0));
        let node = self.metadata_node(&[&[self.metadata(hole)], operands].concat());
        llvm!(LLVMMetadataReplaceAllUsesWith(hole, node.raw()));
        node
    }

    /// A distinct node without operands, as `llvm.access.group` needs.
    pub fn metadata_distinct(&self) -> Metadata {
        self.metadata(llvm!(crate::shim::FerryDistinctNode(self.context())))
    }

    fn metadata(&self, raw: LLVMMetadataRef) -> Metadata {
        Metadata(Value(llvm!(LLVMMetadataAsValue(self.context(), raw))))
    }
}

impl Metadata {
    pub fn raw(self) -> LLVMMetadataRef {
        llvm!(LLVMValueAsMetadata(self.0.0))
    }

    pub fn as_string(self) -> Option<String> {
        let mut length = 0;
        let start = llvm!(LLVMGetMDString(self.0.0, &mut length));
        (!start.is_null()).then(|| copy_text(start, length as usize))
    }

    /// The constant that an operand of a node stands for.
    pub fn as_constant(self) -> Option<Value> {
        Some(self.0).filter(|value| value.is_constant())
    }

    /// A node's operands, without the null ones.
    pub fn operands(self) -> Vec<Self> {
        let mut raw = vec![null_mut(); llvm!(LLVMGetMDNodeNumOperands(self.0.0)) as usize];
        llvm!(LLVMGetMDNodeOperands(self.0.0, raw.as_mut_ptr()));
        raw.into_iter().filter_map(Value::from_raw).map(Self).collect()
    }
}

impl Value {
    fn metadata_kind(self, kind: &str) -> u32 {
        llvm!(LLVMGetMDKindIDInContext(
            LLVMGetValueContext(self.0),
            kind.as_ptr().cast(),
            kind.len() as u32
        ))
    }

    /// An instruction's metadata of a kind.
    pub fn metadata(self, kind: &str) -> Option<Metadata> {
        Self::from_raw(llvm!(LLVMGetMetadata(self.0, self.metadata_kind(kind)))).map(Metadata)
    }

    /// Attaches a node to an instruction or global, or takes it off.
    pub fn set_metadata(self, kind: &str, node: Option<Metadata>) {
        let kind = self.metadata_kind(kind);
        match (self.is_instruction(), node) {
            (true, _) => {
                llvm!(LLVMSetMetadata(self.0, kind, node.map_or(null_mut(), |node| node.0.0)))
            }
            (false, Some(node)) => llvm!(LLVMGlobalSetMetadata(self.0, kind, node.raw())),
            (false, None) => llvm!(LLVMGlobalEraseMetadata(self.0, kind)),
        }
    }

    /// An instruction's location.
    pub fn debug_location(self) -> Option<DebugLocation> {
        DebugLocation::from_raw(llvm!(LLVMInstructionGetDebugLoc(self.0)))
    }

    pub fn set_debug_location(self, location: Option<DebugLocation>) {
        llvm!(LLVMInstructionSetDebugLoc(
            self.0,
            location.map_or(null_mut(), |location| location.0)
        ));
    }
}

impl Function {
    /// The line of its definition, if it has debug info.
    pub fn start_location(self) -> Option<DebugLocation> {
        let scope = Some(llvm!(LLVMGetSubprogram(self.raw()))).filter(|scope| !scope.is_null())?;
        let (context, line) = (self.module().context(), llvm!(LLVMDISubprogramGetLine(scope)));
        DebugLocation::from_raw(llvm!(LLVMDIBuilderCreateDebugLocation(
            context,
            line,
            0,
            scope,
            null_mut()
        )))
    }
}

impl Function {
    /// Gives it an artificial scope at the line of `model`, if that has debug info.
    pub fn copy_debug_scope(self, model: Self) {
        llvm!(crate::shim::FerryCopyDebugScope(self.raw(), model.raw()));
    }

    /// Changes the name in its debug info, if it has any.
    pub fn set_debug_name(self, name: &str) {
        const NAME_OPERAND: u32 = 2;
        let (module, scope) = (self.module(), llvm!(LLVMGetSubprogram(self.raw())));
        if !scope.is_null() {
            let (node, name) = (module.metadata(scope), module.metadata_string(name));
            llvm!(LLVMReplaceMDNodeOperandWith(node.0.0, NAME_OPERAND, name.raw()));
        }
    }
}

impl DebugLocation {
    pub fn from_raw(raw: LLVMMetadataRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    pub fn raw(self) -> LLVMMetadataRef {
        self.0
    }

    pub fn line(self) -> u32 {
        llvm!(LLVMDILocationGetLine(self.0))
    }

    pub fn column(self) -> u32 {
        llvm!(LLVMDILocationGetColumn(self.0))
    }

    /// The file's name as the compiler was given it.
    pub fn file(self) -> String {
        let (file, mut length) = (llvm!(LLVMDIScopeGetFile(LLVMDILocationGetScope(self.0))), 0);
        if file.is_null() {
            return String::new();
        }
        copy_text(llvm!(LLVMDIFileGetFilename(file, &mut length)), length as usize)
    }

    /// The source name of the function that it is in.
    pub fn function_name(self) -> String {
        let mut length = 0;
        copy_text(
            llvm!(crate::shim::FerryScopeName(LLVMDILocationGetScope(self.0), &mut length)),
            length,
        )
    }

    /// The call through which this location was inlined.
    pub fn inlined_at(self) -> Option<Self> {
        Self::from_raw(llvm!(LLVMDILocationGetInlinedAt(self.0)))
    }
}

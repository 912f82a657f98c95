//! The constant strings that compiled code passes in: variables' names and source locations.

use ferry_diagnostic::{Diagnostic, Location};
use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};
use std::fmt;
use std::sync::Mutex;

/// A string in the calling program. It is not even measured until a message needs it, and it lasts
/// only as long as its library is loaded: [`Text::keep`] what outlives the call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Text(*const c_char);

// SAFETY: the string is constant.
unsafe impl Send for Text {}
// SAFETY: the string is constant.
unsafe impl Sync for Text {}

impl Text {
    pub const EMPTY: Self = Self::new(c"");

    pub const fn new(text: &'static CStr) -> Self {
        Self(text.as_ptr())
    }

    /// # Safety
    /// `text` is null or a C string that stays unchanged while the result is in use.
    pub unsafe fn from_ptr(text: *const c_char) -> Self {
        if text.is_null() { Self::EMPTY } else { Self(text) }
    }

    pub fn as_c_str(&self) -> &CStr {
        // SAFETY: both constructors require a live C string.
        unsafe { CStr::from_ptr(self.0) }
    }

    /// A copy that is never freed. Equal strings share one.
    pub fn keep(self) -> Self {
        Self::kept(self.as_c_str())
    }

    /// As [`Text::keep`], for any string.
    pub fn kept(text: &CStr) -> Self {
        static KEPT: Mutex<BTreeSet<&'static CStr>> = Mutex::new(BTreeSet::new());
        let mut kept = crate::lock(&KEPT);
        if let Some(&copy) = kept.get(text) {
            return Self::new(copy);
        }
        let copy: &'static CStr = Box::leak(text.into());
        kept.insert(copy);
        Self::new(copy)
    }

    /// The place that a `;file;function;line;column;;` string names.
    pub fn location(self) -> Option<Location> {
        Location::from_ident(&self.as_c_str().to_string_lossy())
    }

    /// Adds this place, if it is one, to a message.
    pub fn label(self, diagnostic: Diagnostic, text: impl Into<String>) -> Diagnostic {
        match self.location() {
            Some(location) => diagnostic.label(location, text),
            None => diagnostic,
        }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_c_str().to_string_lossy().fmt(f)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_c_str().fmt(f)
    }
}

//! The constant strings that compiled code passes in: variables' names and source locations.

use ferry_diagnostic::Location;
use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};
use std::fmt;
use std::sync::{Mutex, PoisonError};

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
        static KEPT: Mutex<BTreeSet<&'static CStr>> = Mutex::new(BTreeSet::new());
        let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&copy) = kept.get(self.as_c_str()) {
            return Self::new(copy);
        }
        let copy: &'static CStr = Box::leak(self.as_c_str().into());
        kept.insert(copy);
        Self::new(copy)
    }

    /// The place that a `;file;function;line;column;;` string names.
    pub fn location(self) -> Option<Location> {
        Location::from_ident(&self.as_c_str().to_string_lossy())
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

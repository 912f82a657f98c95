//! The device link: from region IR to PTX and cpu code.

//! What generated code calls to turn an error of any accepted type into a [`ToolError`].
//!
//! Method resolution tries a receiver with more references first, so each rank below is implemented
//! one reference deeper than the next. This works only where the type is concrete, hence the macro.

use std::any::type_name;
use std::error::Error;
use std::fmt::Display;

use super::{Classify, Signal, ToolError};

/// Classifies an error, which is only borrowed.
#[doc(hidden)]
#[macro_export]
macro_rules! __tool_error {
    ($error:expr) => {
        match &$error {
            error => {
                #[allow(unused_imports)]
                use $crate::error::dispatch::ranks::*;
                let rank = (&&&&&$crate::error::dispatch::Probe(error)).rank();
                let report = rank.report(error);
                let masked = $crate::error::dispatch::Masked {
                    context: report.downcast_ref(),
                    boxed: report.downcast_ref(),
                };
                rank.convert(error, masked)
            }
        }
    };
}

#[derive(Debug)]
pub struct Probe<'a, E>(pub &'a E);

/// What only a report's own `downcast_ref` finds.
#[derive(Debug)]
pub struct Masked<'a> {
    pub context: Option<&'a ToolError>,
    #[expect(clippy::borrowed_box, reason = "the box is the type that is downcast to")]
    pub boxed: Option<&'a Box<dyn Error + Send + Sync>>,
}

impl<'a> Masked<'a> {
    fn error(self) -> Option<&'a (dyn Error + 'static)> {
        self.context.map(|context| context as _).or(self.boxed.map(|boxed| &**boxed as _))
    }
}

/// Stands in for methods that only a report and its rank have. An inherent method goes before these.
pub trait NoReport {
    fn report<E>(&self, _: &E) -> &() {
        &()
    }

    fn downcast_ref<E>(&self) -> Option<&E> {
        None
    }
}

impl<T> NoReport for T {}

impl Report {
    pub fn report<'a, E>(&self, report: &'a E) -> &'a E {
        report
    }
}

macro_rules! ranks {
    ($($rank:ident, $via:ident for $probe:ty where [$($test:tt)*], [$($need:tt)*] => $convert:expr;)*) => {
        pub mod ranks {
            pub use super::{NoReport as _, $($via as _),*};
        }
        $(
            #[derive(Debug)]
            pub struct $rank;

            impl $rank {
                pub fn convert<E: $($need)*>(&self, error: &E, masked: Masked<'_>) -> ToolError {
                    $convert(error, masked.error())
                }
            }

            pub trait $via {
                fn rank(&self) -> $rank {
                    $rank
                }
            }

            impl<E: $($test)*> $via for $probe {}
        )*
    };
}

ranks! {
    Classified, ViaClassify for &&&&Probe<'_, E> where [Classify], [Classify] => |error, _| E::classify(error);
    // anyhow and eyre, whose `into()` would break downcasting.
    Report, ViaReport for &&&Probe<'_, E> where [AsRef<dyn Error>], [AsRef<dyn Error>]
        => |report: &E, masked| ToolError::from_report(report.as_ref(), masked);
    Plain, ViaError for &&Probe<'_, E> where [Error], [Error + 'static]
        => |error, _| ToolError::from_error(error).naming_its_type(type_name::<E>());
    Printable, ViaDisplay for &Probe<'_, E> where [Display], [Display]
        => |error, _| ToolError::new(Signal::Unknown, error).with_unclassified_type(type_name::<E>());
    Unsupported, ViaNothing for Probe<'_, E> where [], [ToolFailure] => |error, _| E::classify(error);
}

/// Implemented for nothing: it carries the diagnostic for a type that no rank accepts.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the error of a tool",
    label = "not an error type",
    note = "use a type that derives `Classify`, any `std::error::Error`, `anyhow::Error`, a boxed error or a `String`"
)]
pub trait ToolFailure {
    fn classify(&self) -> ToolError;
}

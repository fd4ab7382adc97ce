//! The legal neighbour of each mistake in `resilience-macros/tests/ui`, where no other test
//! here is one.

use resilience::{Effect, Tool, Verdict, tool, toolbox};

use crate::names;

mod other {
    use resilience::tool;

    #[tool(description = "d", effect = read)]
    pub(super) async fn backup(_query: &str) -> std::io::Result<u8> {
        Ok(0)
    }

    #[tool(description = "d", effect = read, approval, fallback = backup)]
    pub(super) async fn guarded(_query: String) -> u8 {
        0
    }

    #[tool(description = "d", effect = write, name = "other_twin")]
    pub(super) async fn twin(_query: String) -> u8 {
        0
    }
}

fn find(_query: &str) -> Verdict<u8> {
    Verdict::CannotTell
}

macro_rules! legal {
    ($($name:ident($($option:tt)*);)*) => {
        $(
            #[tool(description = "d", $($option)*)]
            async fn $name(_query: String) -> u8 {
                0
            }
        )*

        #[test]
        fn each_compiles_and_builds() {
            assert_eq!(names(&toolbox![$($name),*]), [$(stringify!($name)),*]);
        }
    };
}

legal! {
    deadline_equals_timeout(timeout = "5s", deadline = "5s");
    deadline_below_default_timeout(deadline = "1s");
    cap_equals_start(effect = read, retry = 1, backoff(start = "1s", cap = "1s"));
    cap_below_default_start(effect = read, retry = 1, backoff(cap = "10ms"));
    send_once(retry = 0);
    send_again(effect = idempotent, retry = 3);
    get_order(retry = 3);
    unstated_write_is_verified(retry = 3, verify = find);
    idempotent_holds_its_call(effect = idempotent, hold = call);
    write_is_verified(effect = write, retry = 3, verify = find, settle = "1s");
    write_falls_back(effect = write, fallback = other::backup, verify = find);
    unstated_write_is_undone(compensate = find, verify_compensation = find);
    chain_without_cycle(effect = read, approval, fallback = [other::guarded, other::backup]);
    twin(effect = idempotent, fallback = other::twin);
}

#[test]
fn the_warning_about_retry_can_be_allowed() {
    #[tool(description = "d", retry = 3)]
    #[allow(deprecated)]
    async fn cargo() {}

    #[expect(deprecated)]
    #[tool(description = "d", retry = 3)]
    async fn add() {}

    assert_eq!([Tool::of(cargo).effect(), Tool::of(add).effect()], [Effect::Write; 2]);
}

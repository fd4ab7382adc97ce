//! A server that runs as a child process.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::child_process::process_wrap::tokio::{
    self as wrap, ChildWrapper, CommandWrap,
};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::noise::WithoutNoise;

/// How long a server may take to exit, first once its input has ended and then once it is told to.
const GRACE: Duration = Duration::from_secs(3);

#[cfg(unix)]
const SIGTERM: i32 = 15;

/// rmcp's transport for a child gives no access to its output, which has to be filtered.
pub(super) struct Child {
    process: Box<dyn ChildWrapper>,
    pipes: AsyncRwTransport<RoleClient, WithoutNoise<ChildStdout>, ChildStdin>,
}

impl Child {
    pub(super) fn spawn(mut command: Command) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut command = CommandWrap::from(command);
        // A launcher such as npx starts the server as a child of its own, which has to end too.
        #[cfg(unix)]
        command.wrap(wrap::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(wrap::JobObject);
        let mut process = command.spawn()?;
        let pipes = process.stdout().take().zip(process.stdin().take());
        let (output, input) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self { process, pipes: AsyncRwTransport::new(WithoutNoise::new(output), input) })
    }
}

impl Transport<RoleClient> for Child {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.pipes.send(message)
    }

    fn receive(&mut self) -> impl Future<Output = Option<ServerJsonRpcMessage>> + Send {
        self.pipes.receive()
    }

    async fn close(&mut self) -> io::Result<()> {
        self.pipes.close().await?;
        _ = timeout(GRACE, self.process.wait()).await;
        #[cfg(unix)]
        if self.process.signal(SIGTERM).is_ok() {
            // Only the leader of the group can be awaited. The others end when the output does.
            _ = timeout(GRACE, async { while self.pipes.receive().await.is_some() {} }).await;
        }
        Ok(())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        _ = self.process.start_kill();
    }
}

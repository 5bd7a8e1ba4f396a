//! The protocol's requests and notifications, each handed to the part that answers it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use lsp_types::*;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tower_lsp::jsonrpc::{Error, Result};
use tower_lsp::{Client, LanguageServer};

use super::editor::Editor;
use super::flaky_tests::{self, FlakyTest};
use super::jobs::{self, Jobs, Task};
use super::settings::Settings;
use super::workspace::{File, Workspace, path_of};
use super::{actions, commands, lenses, notes, publisher};
use crate::platform;
use crate::sync::lock;

/// Everything that handlers, jobs and the publisher share.
pub struct Session {
    pub editor: Editor,
    pub workspace: Workspace,
    pub jobs: Jobs,
    pub early_findings: Mutex<super::early_findings::EarlyFindings>,
    pub load_errors: super::load_errors::LoadErrors,
    pub settings: Mutex<Settings>,
    /// Wakes the publisher.
    pub changed: Notify,
    /// The editor's process is gone.
    pub abandoned: Notify,
}

impl Session {
    pub fn start(client: Client) -> Arc<Session> {
        let session = Arc::new(Session {
            editor: Editor::new(client),
            early_findings: Default::default(),
            load_errors: Default::default(),
            workspace: Workspace::default(),
            jobs: Jobs::default(),
            settings: Mutex::default(),
            changed: Notify::new(),
            abandoned: Notify::new(),
        });
        jobs::start_worker(&session);
        session
    }

    /// A child of the editor may hold the server's input open after the editor has died.
    async fn watch_editor(self: Arc<Self>, process: u32) {
        // From inside a container, the editor's process cannot be seen at all.
        if platform::is_running(process) {
            while platform::is_running(process) {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            self.abandoned.notify_one();
        }
    }

    fn configure(&self, settings: &Value) {
        match Settings::read(settings) {
            Ok(settings) => *lock(&self.settings) = settings,
            Err(error) => self.editor.tell(MessageType::ERROR, &error.to_string()),
        }
    }
}

pub struct Backend(pub Arc<Session>);

impl Backend {
    pub async fn cancel_progress(&self, params: WorkDoneProgressCancelParams) {
        self.0.jobs.cancel(|job| job.progress_token() == params.token);
        self.0.changed.notify_one();
    }

    pub async fn flaky_tests(&self) -> Result<Vec<FlakyTest>> {
        let session = Arc::clone(&self.0);
        tokio::task::spawn_blocking(move || flaky_tests::all(&session.workspace))
            .await
            .map_err(|_| Error::internal_error())
    }

    pub async fn refuse(&self, error: Error) -> Result<()> {
        self.0.editor.log(MessageType::WARNING, &error.message);
        Err(error)
    }

    /// Answers from the text as it is now, on a thread where a slow parse or a panic harms nothing else.
    async fn about<T: Send + 'static>(
        &self,
        document: &TextDocumentIdentifier,
        answer: impl FnOnce(&Session, &File) -> Option<T> + Send + 'static,
    ) -> Result<Option<T>> {
        let Some(file) = self.0.workspace.file_at(&document.uri) else { return Ok(None) };
        let session = Arc::clone(&self.0);
        tokio::task::spawn_blocking(move || answer(&session, &file))
            .await
            .map_err(|_| Error::internal_error())
    }

    fn find_projects(&self) {
        let session = Arc::clone(&self.0);
        tokio::task::spawn_blocking(move || {
            session.workspace.find_projects();
            session.changed.notify_one();
        });
    }
}

// Handlers interleave at every `.await`, so those that change state have none.
#[tower_lsp::async_trait]
impl LanguageServer for Backend {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        let _ = self.0.editor.capabilities.set(params.capabilities);
        let folders = params.workspace_folders.into_iter().flatten().map(|folder| folder.uri);
        folders.chain(params.root_uri).for_each(|uri| self.0.workspace.add_folder(&uri));
        params.initialization_options.inspect(|options| self.0.configure(options));
        if let Some(process) = params.process_id {
            tokio::spawn(Arc::clone(&self.0).watch_editor(process));
        }
        Ok(InitializeResult {
            server_info: Some(ServerInfo {
                name: "deflake".into(),
                version: Some(env!("CARGO_PKG_VERSION").into()),
            }),
            capabilities: capabilities(),
        })
    }

    async fn initialized(&self, _: InitializedParams) {
        self.find_projects();
        tokio::spawn(publisher::keep_in_step(Arc::clone(&self.0)));
    }

    async fn shutdown(&self) -> Result<()> {
        self.0.jobs.stop().await;
        Ok(())
    }

    async fn did_change_configuration(&self, params: DidChangeConfigurationParams) {
        // Some editors send nothing, to say that a server may ask.
        if params.settings.as_object().is_some_and(|settings| !settings.is_empty()) {
            self.0.configure(&params.settings);
        }
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        params.event.removed.iter().for_each(|folder| self.0.workspace.remove_folder(&folder.uri));
        params.event.added.iter().for_each(|folder| self.0.workspace.add_folder(&folder.uri));
        self.find_projects();
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        self.0.workspace.set_buffer(params.text_document.uri, params.text_document.text);
        self.0.changed.notify_one();
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        if let Some(whole) = params.content_changes.into_iter().rfind(|change| change.range.is_none()) {
            self.0.workspace.set_buffer(params.text_document.uri, whole.text);
            self.0.changed.notify_one();
        }
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.0.workspace.close_buffer(&params.text_document.uri);
        self.0.changed.notify_one();
    }

    async fn code_lens(&self, params: CodeLensParams) -> Result<Option<Vec<CodeLens>>> {
        let lenses =
            self.about(&params.text_document, |session, file| Some(lenses::of(session, file))).await?;
        Ok(Some(lenses.unwrap_or_default()))
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        let TextDocumentPositionParams { text_document, position } = params.text_document_position_params;
        let line = position.line.saturating_add(1);
        self.about(&text_document, move |session, file| {
            notes::hover(&session.workspace, file, line, session.editor.hover_format())
        })
        .await
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<CodeActionResponse>> {
        let CodeActionParams { text_document, range, context, .. } = params;
        let line = range.start.line.saturating_add(1);
        self.about(&text_document, move |session, file| Some(actions::at(session, file, line, &context)))
            .await
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<Value>> {
        let session = &self.0;
        let tell = |submitted: anyhow::Result<()>| {
            submitted.unwrap_or_else(|error| session.editor.tell(MessageType::ERROR, &format!("{error:#}")))
        };
        match params.command.as_str() {
            commands::RUN => tell(jobs::submit(session, argument(&params)?, Task::Investigate)),
            commands::VERIFY => tell(jobs::submit(session, argument(&params)?, Task::Verify)),
            commands::FIX => tell(jobs::submit(session, argument(&params)?, Task::Fix)),
            commands::REPLAY => tell(jobs::submit_replay(session, argument(&params)?)),
            commands::REPLAY_FLAKE => {
                let commands::ReplayFlake { test, key } = argument(&params)?;
                tell(jobs::submit(session, test, Task::ReplayFlake { key }));
            }
            commands::CANCEL => {
                let commands::Cancel { uri, job: id } = argument(&params)?;
                session.jobs.cancel(|job| match (id, &uri) {
                    (Some(id), _) => job.id == id,
                    (None, Some(uri)) => path_of(uri).is_some_and(|path| path == job.subject.path),
                    (None, None) => true,
                });
            }
            commands::SHOW => {
                let commands::Show { uri, line } = argument(&params)?;
                let file = session
                    .workspace
                    .file_at(&uri)
                    .ok_or_else(|| Error::invalid_params(format!("cannot read {uri}")))?;
                session.editor.show(file.location(line));
            }
            other => return Err(Error::invalid_params(format!("deflake has no command {other:?}"))),
        }
        session.changed.notify_one();
        Ok(None)
    }
}

fn argument<T: DeserializeOwned>(params: &ExecuteCommandParams) -> Result<T> {
    let argument = params.arguments.first().filter(|it| !it.is_null()).cloned().unwrap_or(json!({}));
    serde_json::from_value(argument)
        .map_err(|error| Error::invalid_params(format!("{}: {error}", params.command)))
}

fn capabilities() -> ServerCapabilities {
    let folders = WorkspaceFoldersServerCapabilities {
        supported: Some(true),
        change_notifications: Some(OneOf::Left(true)),
    };
    ServerCapabilities {
        // With whole texts, a change that gets lost is made good by the next one.
        text_document_sync: Some(TextDocumentSyncKind::FULL.into()),
        code_lens_provider: Some(CodeLensOptions { resolve_provider: Some(false) }),
        hover_provider: Some(true.into()),
        code_action_provider: Some(CodeActionProviderCapability::Options(CodeActionOptions {
            code_action_kinds: Some(vec![CodeActionKind::EMPTY, CodeActionKind::QUICKFIX]),
            ..CodeActionOptions::default()
        })),
        execute_command_provider: Some(ExecuteCommandOptions {
            commands: commands::ALL.map(String::from).into(),
            ..ExecuteCommandOptions::default()
        }),
        workspace: Some(WorkspaceServerCapabilities {
            workspace_folders: Some(folders),
            file_operations: None,
        }),
        ..ServerCapabilities::default()
    }
}

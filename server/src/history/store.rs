//! Opening the database: its version, its migrations, and how values are spelled in it.

use std::fs::File;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use camino::Utf8Path;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, OpenFlags};

use super::{FailureClass, Status};
use crate::project::Project;

pub const FILE_NAME: &str = "history.sqlite3";
/// Entry N takes a store from version N to the next. Released entries never change.
const MIGRATIONS: [&str; 1] = [include_str!("schema_1.sql")];
/// Far above the time that another process needs for the largest import.
const PATIENCE: Duration = Duration::from_secs(300);

/// The history as it was when it was opened. Writers do not wait for it, nor it for them.
pub struct History {
    pub(super) db: Connection,
}

impl History {
    /// Creates nothing: a project without a store has an empty history.
    pub fn read(project: &Project) -> Result<History> {
        let path = project.data_path().join(FILE_NAME);
        let open = || {
            let db = if path.exists() { connect(&path, OpenFlags::empty())? } else { empty()? };
            let db = if version(&db)? == 0 { empty()? } else { db };
            upgrade(&db, &path)?;
            db.execute_batch("PRAGMA query_only = ON; BEGIN")?;
            anyhow::Ok(History { db })
        };
        open().with_context(|| format!("cannot read the history in {path}"))
    }
}

pub fn open_for_writing(project: &Project) -> Result<Connection> {
    let path = project.data_dir()?.join(FILE_NAME);
    let open = || {
        let db = connect(&path, OpenFlags::SQLITE_OPEN_CREATE)?;
        upgrade(&db, &path)?;
        db.execute_batch(
            "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8000000; BEGIN IMMEDIATE",
        )?;
        anyhow::Ok(db)
    };
    open().with_context(|| format!("cannot write to the history in {path}"))
}

fn connect(path: &Utf8Path, flags: OpenFlags) -> Result<Connection> {
    let db = Connection::open_with_flags(
        path,
        flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?;
    db.busy_timeout(PATIENCE)?;
    db.pragma_update(None, "cache_size", -48_000)?;
    db.set_prepared_statement_cache_capacity(32);
    Ok(db)
}

fn empty() -> Result<Connection> {
    let db = Connection::open_in_memory()?;
    migrate(&db)?;
    Ok(db)
}

fn version(db: &Connection) -> Result<usize> {
    let version = db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
    ensure!(
        version <= MIGRATIONS.len(),
        "a newer deflake wrote it (version {version}; this one knows {}): upgrade deflake",
        MIGRATIONS.len()
    );
    Ok(version)
}

fn upgrade(db: &Connection, path: &Utf8Path) -> Result<()> {
    if version(db)? < MIGRATIONS.len() {
        // When two processes turn WAL on at once, SQLite fails one of them without waiting.
        let turn = File::create(path.with_extension("lock"))?;
        turn.lock()?;
        db.pragma_update(None, "journal_mode", "WAL")?;
        migrate(db)?;
    }
    Ok(())
}

fn migrate(db: &Connection) -> Result<()> {
    for (index, migration) in MIGRATIONS.iter().enumerate().skip(version(db)?) {
        db.execute_batch(&format!(
            "BEGIN IMMEDIATE; {migration} PRAGMA user_version = {}; COMMIT",
            index + 1
        ))?;
    }
    Ok(())
}

/// Stores a value as the word that JSON has for it.
macro_rules! stored_as_word {
    ($type:ident { $($variant:ident = $word:literal),* }) => {
        impl $type {
            pub fn word(self) -> &'static str {
                match self { $($type::$variant => $word),* }
            }
        }

        impl FromSql for $type {
            fn column_result(value: ValueRef) -> FromSqlResult<Self> {
                match value.as_str()? {
                    $($word => Ok($type::$variant),)*
                    _ => Err(FromSqlError::InvalidType),
                }
            }
        }
    };
}

stored_as_word!(Status { Pass = "pass", Fail = "fail", Error = "error", Skip = "skip" });
stored_as_word!(FailureClass { Assertion = "assertion", Timeout = "timeout", Teardown = "teardown" });

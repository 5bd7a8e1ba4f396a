// Finds the deflake program: the setting, then the bundled one, then PATH.

import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join, resolve, sep } from "node:path";
import { type ExtensionContext, workspace } from "vscode";

/** Throws an error that tells the user what to do. */
export function findProgram(context: ExtensionContext): string {
  const setting = workspace.getConfiguration("deflake").get("path", "").trim();
  if (setting) {
    const program = (setting.includes(sep) ? [expand(setting)] : onPath(setting)).find(isExecutable);
    if (!program) {
      throw new Error(`The setting deflake.path names ${setting}, which is not a program that can be run.`);
    }
    return program;
  }
  // An editor started from a desktop often lacks Cargo's folder on its PATH.
  const candidates = [context.asAbsolutePath("server/deflake"), ...onPath("deflake"), expand("~/.cargo/bin/deflake")];
  const program = candidates.find(isExecutable);
  if (!program) {
    throw new Error(
      "Cannot find the deflake program. Install it with `cargo install --locked --path .` in a checkout of deflake, " +
        "or set deflake.path.",
    );
  }
  return program;
}

function expand(path: string): string {
  const folder = workspace.workspaceFolders?.[0]?.uri.fsPath ?? homedir();
  return resolve(folder, path.replace(/^~(?=\/)/, homedir).replace("${workspaceFolder}", () => folder));
}

function onPath(name: string): string[] {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(isAbsolute);
  return folders.map((folder) => join(folder, name));
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

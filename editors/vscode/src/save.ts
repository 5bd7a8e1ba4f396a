// Tests run from disk, so a file is saved before a run.

import { Position, Uri, workspace } from "vscode";

/** The argument of the server's `deflake.run`. */
export interface Run {
  uri: string;
  /** From 1; absent for the whole file. */
  line?: number;
  suite?: boolean;
}

/** Saves the run's file, and follows its line through whatever a formatter does on saving. */
export async function saved(run: Run): Promise<Run> {
  const uri = Uri.parse(run.uri).toString();
  const document = workspace.textDocuments.find((open) => open.uri.toString() === uri);
  if (!document?.isDirty) {
    return run;
  }
  let { line } = run;
  const edits = workspace.onDidChangeTextDocument((event) => {
    for (const { range, text } of event.document === document ? event.contentChanges : []) {
      if (line !== undefined && range.end.isBeforeOrEqual(new Position(line - 1, 0))) {
        line += text.split("\n").length - 1 - (range.end.line - range.start.line);
      }
    }
  });
  // If saving fails, the server sees that the buffer is unsaved, and says so.
  await document.save();
  edits.dispose();
  return { ...run, line };
}

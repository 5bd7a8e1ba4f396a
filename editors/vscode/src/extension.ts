// Starts one deflake server for all the folders of the window, and offers its commands in the palette.

import { commands, type ExtensionContext, type LogOutputChannel, window, workspace } from "vscode";
import { LanguageClient, type LanguageClientOptions } from "vscode-languageclient/node";

import { findProgram } from "./program";
import { type Run, saved } from "./save";

/** The server waits up to ten seconds for test processes to stop. */
const STOP_MILLISECONDS = 12_000;

let client: Promise<LanguageClient | undefined> = Promise.resolve(undefined);

export function activate(context: ExtensionContext): void {
  const log = window.createOutputChannel("Deflake", { log: true });
  const restart = (): Promise<LanguageClient | undefined> => (client = deactivate().then(() => start(context, log)));

  const execute = async (command: string, ...parameters: Run[]): Promise<void> => {
    if ((await client) ?? (await restart())) {
      await commands.executeCommand(command, ...parameters);
    }
  };
  const run = (atCursor: boolean, suite: boolean) => async (): Promise<void> => {
    const editor = window.activeTextEditor;
    if (!editor) {
      void window.showInformationMessage("Open a Ruby test file to deflake it.");
      return;
    }
    const line = atCursor ? editor.selection.active.line + 1 : undefined;
    await execute("deflake.run", { uri: editor.document.uri.toString(), line, suite });
  };

  context.subscriptions.push(
    log,
    commands.registerCommand("deflake.testAtCursor", run(true, false)),
    commands.registerCommand("deflake.currentFile", run(false, false)),
    commands.registerCommand("deflake.wholeSuite", run(true, true)),
    commands.registerCommand("deflake.cancelAll", () => execute("deflake.cancel")),
    commands.registerCommand("deflake.showLog", () => {
      log.show();
    }),
    commands.registerCommand("deflake.restart", async () => {
      await restart();
    }),
    workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("deflake.path") && restart()),
  );
  void restart();
}

export async function deactivate(): Promise<void> {
  // A server that has crashed cannot be stopped, and needs no stopping.
  await (await client)?.dispose(STOP_MILLISECONDS).catch(() => undefined);
}

async function start(context: ExtensionContext, log: LogOutputChannel): Promise<LanguageClient | undefined> {
  const options: LanguageClientOptions = {
    documentSelector: [{ scheme: "file", language: "ruby" }],
    outputChannel: log,
    initializationOptions: () => workspace.getConfiguration("deflake"),
    // eslint-disable-next-line @typescript-eslint/no-deprecated -- The server takes pushed settings, from every editor.
    synchronize: { configurationSection: "deflake" },
    middleware: {
      executeCommand: async (command, parameters: Run[], next): Promise<unknown> =>
        next(command, command === "deflake.run" ? await Promise.all(parameters.map(saved)) : parameters),
    },
  };
  try {
    const command = findProgram(context);
    log.info(`Starting ${command}`);
    const starting = new LanguageClient("deflake", "Deflake", { command, args: ["lsp"] }, options);
    await starting.start();
    return starting;
  } catch (error) {
    void offerSettings(error instanceof Error ? error.message : String(error));
    return undefined;
  }
}

async function offerSettings(problem: string): Promise<void> {
  if (await window.showErrorMessage(problem, "Open Settings")) {
    await commands.executeCommand("workbench.action.openSettings", "deflake.path");
  }
}

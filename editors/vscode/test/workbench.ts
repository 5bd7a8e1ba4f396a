// VS Code, as code-server in Chromium, with the packaged extension installed.

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { type Browser, chromium, errors, type Locator, type Page } from "playwright-core";

const PATIENCE_MILLISECONDS = 180_000;
const GESTURE_MILLISECONDS = 10_000;

const USER_SETTINGS = {
  "chat.disableAIFeatures": true,
  "editor.fontSize": 15,
  "editor.minimap.enabled": false,
  "editor.stickyScroll.enabled": false,
  "extensions.autoCheckUpdates": false,
  "extensions.autoUpdate": false,
  "extensions.ignoreRecommendations": true,
  "files.autoSave": "off",
  "git.enabled": false,
  "remote.autoForwardPorts": false,
  "security.workspace.trust.startupPrompt": "always",
  "telemetry.telemetryLevel": "off",
  "update.mode": "none",
  "workbench.colorTheme": "Default Dark Modern",
  "workbench.enableExperiments": false,
  // An editor that opens late takes the focus, which would close Quick Open in mid-use.
  "workbench.quickOpen.closeOnFocusLost": false,
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
};

/** One of the variables that script/test-editors sets. */
export function given(name: string): string {
  const value = process.env[name];
  if (!value) {
    throw new Error(`${name} is not set: run script/test-editors`);
  }
  return value;
}

export async function waitUntil(what: string, holds: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = Date.now() + PATIENCE_MILLISECONDS;
  while (!(await holds())) {
    if (Date.now() > deadline) {
      throw new Error(`gave up waiting until ${what}`);
    }
    await pause(50);
  }
}

const userData = (): string => join(given("SCRATCH"), "user");

export function writeSettings(level: "User" | "Machine", settings: object): void {
  mkdirSync(join(userData(), level), { recursive: true });
  writeFileSync(join(userData(), level, "settings.json"), JSON.stringify(settings));
}

export class Workbench {
  private constructor(
    private readonly server: ChildProcess,
    private readonly browser: Browser,
    readonly page: Page,
    private readonly address: Promise<string>,
  ) {}

  static async start(): Promise<Workbench> {
    writeSettings("User", USER_SETTINGS);
    const program = join(given("CODE_SERVER"), "code-server");
    const folders = ["--user-data-dir", userData(), "--extensions-dir", join(given("SCRATCH"), "extensions")];
    // The launcher takes the first Node on PATH, and on an older one no extension starts.
    const env = { ...process.env, EXTENSIONS_GALLERY: "{}", PATH: given("CODE_SERVER") + delimiter + given("PATH") };
    execFileSync(program, [...folders, "--install-extension", join(given("SCRATCH"), "deflake.vsix")], { env });

    const browser = await chromium.launch({
      executablePath: given("CHROMIUM"),
      args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    });
    const page = await browser.newPage({ viewport: { width: 1200, height: 680 }, deviceScaleFactor: 1.5 });
    page.setDefaultTimeout(PATIENCE_MILLISECONDS);

    const quiet = ["--disable-telemetry", "--disable-update-check", "--disable-proxy"];
    const flags = [...folders, ...quiet, "--bind-addr", "127.0.0.1:0", "--auth", "none"];
    const server = spawn(program, flags, { env, detached: true, stdio: ["ignore", "pipe", "ignore"] });
    let log = "";
    server.stdout.on("data", (chunk: Buffer) => (log += chunk.toString()));
    const address = (): string => /listening on (http:\S+)/.exec(log)?.[1] ?? "";
    return new Workbench(server, browser, page, waitUntil("code-server listens", () => !!address()).then(address));
  }

  async openWorkspace(file: string): Promise<void> {
    await this.page.goto(`${await this.address}?workspace=${encodeURIComponent(file)}`);
  }

  /**
   * VS Code drops a key or a click that comes while it redraws or moves the focus. So, as a person would, this
   * makes a gesture again until its effect shows. The gesture must be harmless to repeat.
   */
  async until(effect: Locator, gesture: () => Promise<unknown>): Promise<void> {
    this.page.setDefaultTimeout(GESTURE_MILLISECONDS);
    const worked = async (): Promise<boolean> => {
      try {
        await gesture();
        await effect.waitFor();
        return true;
      } catch (error) {
        if (error instanceof errors.TimeoutError) {
          return effect.isVisible();
        }
        throw error;
      }
    };
    await waitUntil(`${String(effect)} shows`, worked);
    this.page.setDefaultTimeout(PATIENCE_MILLISECONDS);
  }

  /** Types into Quick Open, which with a leading ">" is the Command Palette, until it lists the entry. */
  async search(typed: string, entry: string): Promise<Locator> {
    const input = this.page.locator(".quick-input-box input");
    const row = this.page.locator(".quick-input-list .monaco-list-row", { hasText: entry }).first();
    await this.until(row, async () => {
      if (!(await input.isVisible())) {
        await this.page.keyboard.press("Control+P");
      }
      await input.fill("");
      await input.fill(typed);
    });
    return row;
  }

  async command(title: string): Promise<void> {
    await (await this.search(`>${title}`, title)).click();
    await this.page.locator(".quick-input-widget").waitFor({ state: "hidden" });
  }

  async open(file: string): Promise<void> {
    await waitUntil(`${file} is open`, async () => {
      const row = await this.search(file, file);
      await row.click();
      await this.page.locator(".quick-input-widget").waitFor({ state: "hidden" });
      return this.activeTab(file).waitFor({ timeout: GESTURE_MILLISECONDS }).then(() => true, () => false);
    });
  }

  activeTab(name: string): Locator {
    return this.page.locator(".tab.active", { hasText: name });
  }

  status(text: string | RegExp): Locator {
    return this.page.locator(".statusbar-item", { hasText: text });
  }

  lens(title: string): Locator {
    return this.page.locator(".codelens-decoration a", { hasText: title }).first();
  }

  code(text: string): Locator {
    return this.page.locator(".view-line span span", { hasText: text }).first();
  }

  async screenshot(path: string): Promise<void> {
    await this.page.screenshot({ path, animations: "disabled" });
  }

  /** Only code-server's own process group is signalled: test processes are deflake's to stop. */
  async close(): Promise<void> {
    await this.browser.close();
    if (this.server.pid && this.server.exitCode === null) {
      process.kill(-this.server.pid);
      await once(this.server, "exit");
    }
  }
}

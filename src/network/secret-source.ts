/** The host's side of a credential. It may change while a task runs. */
export interface SecretSource {
  current(): Promise<string>;
  /** Called when the service has refused `refused`. Resolves with whether there is another to try. */
  renew(refused: string): Promise<boolean>;
}

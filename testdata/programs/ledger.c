// A library that faults at address 0x10. With OTHER_BUILD, other code stands where these functions stood.
struct account { long owner, branch; volatile int balance; };

int ledger_entries[4];

#ifdef OTHER_BUILD
#define EIGHT(x) x x x x x x x x
void impostor(void) { EIGHT(EIGHT(*(volatile int *)ledger_entries += 7;)) }
#endif

static inline void credit(struct account *account, int amount) {
    account->balance = amount; // @credit
}

__attribute__((noipa)) static int settle(struct account *account, int amount) {
    credit(account, amount); // @settle
    return amount - 1;
}

int ledger_post(void *account, int amount) {
    return settle(account, amount * 2) * 3; // @ledger_post
}
